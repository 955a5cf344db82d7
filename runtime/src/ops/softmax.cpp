#include "softmax.h"

#include <wick/backward.h>
#include <wick/internal/precision.h>
#include <wick/ops/logic.h>
#include <wick/ops/math.h>
#include <wick/ops/reduction.h>

#include <limits>

#include "checks.h"

namespace wick {
namespace {

OutputSpecs infer_softmax(const OpCall& call) {
  common_floating_dtype(call);
  const TensorSpec& x = call.inputs.back().spec();
  const bool is_along_rows = call.attributes_as<SoftmaxAttributes>().dim + 1 == x.shape.size();
  return {is_along_rows && x.strides.back() != 1 ? x.packed(MemoryFormat::contiguous) : x.packed()};
}

OpOutputs decompose_softmax(const OpCall& call) {
  const auto& softmax = call.attributes_as<SoftmaxAttributes>();
  const Tensor x = widened(call.inputs[0]);
  if (x.numel() == 0) return {call.inputs[0].clone()};
  const Tensor largest = amax(x, softmax.dim, true);
  const Tensor shifted = x - largest;
  const Tensor weights = exp(shifted);
  const Tensor total = sum(weights, softmax.dim, true);
  Tensor result = softmax.logarithm ? shifted - log(total) : weights / total;
  if (softmax.allows_masked_rows) result = where(largest == -std::numeric_limits<double>::infinity(), 0, result);
  return {result.to(call.inputs[0].dtype())};
}

constinit const Op kSoftmax{
    .name = "softmax",
    .infer = infer_softmax,
    .decompose = decompose_softmax,
    .gradient =
        [](Backward& b) { b.set(0, softmax_backward(b.grad(), b.output(), b.attributes_as<SoftmaxAttributes>())); },
    .keeps = {.outputs = {0}},
    .autocast = Precision::full,
};

constinit const Op kSoftmaxBackward{
    .name = "softmax_backward",
    .infer = infer_softmax,
    .decompose = [](const OpCall& call) -> OpOutputs {
      const auto& softmax = call.attributes_as<SoftmaxAttributes>();
      const Tensor grad = widened(call.inputs[0]);
      const Tensor& y = call.inputs[1];
      const Tensor result = softmax.logarithm ? grad - exp(y) * sum(grad, softmax.dim, true)
                                              : y * (grad - sum(grad * y, softmax.dim, true));
      return {result.to(y.dtype())};
    },
};

}  // namespace

Tensor softmax(const Tensor& x, const SoftmaxAttributes& attributes) { return call_op(kSoftmax, {x}, attributes); }

Tensor softmax_backward(const Tensor& grad, const Tensor& y, const SoftmaxAttributes& attributes) {
  return call_op(kSoftmaxBackward, {grad, y}, attributes);
}

Tensor softmax(const Tensor& x, std::int64_t dim) {
  return softmax(x, SoftmaxAttributes{.dim = wrap_dim("softmax", dim, x.shape().size())});
}

Tensor log_softmax(const Tensor& x, std::int64_t dim) {
  return softmax(x, SoftmaxAttributes{.dim = wrap_dim("log_softmax", dim, x.shape().size()), .logarithm = true});
}

}  // namespace wick
