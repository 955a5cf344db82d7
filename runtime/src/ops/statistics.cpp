#include <wick/backward.h>
#include <wick/internal/check.h>
#include <wick/internal/precision.h>
#include <wick/ops/logic.h>
#include <wick/ops/math.h>

#include <algorithm>
#include <cmath>

#include "reduction.h"

namespace wick {
namespace {

OutputSpecs infer_pair(const OpCall& call) {
  const TensorSpec spec = infer_reduction(call)[0];
  return {spec, spec};
}

constinit const Op kMoments{
    .name = "moments",
    .infer = infer_pair,
    .decompose = [](const OpCall& call) -> OpOutputs {
      const Tensor x = widened(call.inputs[0]);
      const Dims dims = reduced_dims(x, call.attributes_as<ReductionAttributes>());
      const Tensor center = mean(x, dims, true);
      return {center, mean(square(x - center), dims, true)};
    },
    .gradient =
        [](Backward& b) {
          const double count = reduced_count(b.input_spec(0).shape, b.attributes_as<ReductionAttributes>());
          b.set(0, addcmul(b.grad(0) / count, b.input(0) - b.output(0), b.grad(1) * (2 / count)));
        },
    .keeps = {.inputs = {0}, .outputs = {0}},
};

constinit const Op kCenteredSums{
    .name = "centered_sums",
    .infer = infer_pair,
    .decompose = [](const OpCall& call) -> OpOutputs {
      const Tensor weights = widened(call.inputs[0]);
      const Tensor& center = call.inputs[2];
      const Dims dims = reduced_dims(weights, call.attributes_as<ReductionAttributes>());
      return {sum(weights, dims, true),
              sum(weights * (center.defined() ? call.inputs[1] - center : call.inputs[1]), dims, true)};
    },
};

/// The gradient at zero is taken to be zero, where that of the square root would make it NaN.
constinit const Op kEuclideanNorm{
    .name = "norm",
    .infer = infer_reduction,
    .decompose = [](const OpCall& call) -> OpOutputs {
      return {
          sqrt(centered_sums(call.inputs[0], call.inputs[0], {}, call.attributes_as<ReductionAttributes>()).second)};
    },
    .gradient = [](Backward& b) { b.set(0, b.input(0) * (b.grad() / where(b.output() == 0, 1, b.output()))); },
    .keeps = {.inputs = {0}, .outputs = {0}},
};

ReductionAttributes statistic_over(std::string_view op, const Tensor& x, const Dims& dims) {
  check(is_floating_point(x.dtype()), "{}: needs a floating tensor, not {}; convert it with to()", op, x.dtype());
  return reduction_over(op, x, dims, statistics_dtype(x.dtype()));
}

Tensor wide_variance(std::string_view op, const Tensor& x, const Dims& dims, bool unbiased, bool keepdim) {
  const ReductionAttributes reduction = statistic_over(op, x, dims);
  const double count = reduced_count(x.shape(), reduction);
  const Tensor variance = finish_reduction(moments(x, reduction).variance, reduction, keepdim);
  return unbiased ? variance * (count / std::max(count - 1, 0.0)) : variance;
}

/// `pow(x, power)` for a power below 1, whose gradient at zero is taken to be zero instead of infinite.
Tensor root(const Tensor& x, double power) {
  if (!x.requires_grad()) return pow(x, power);
  const Tensor is_zero = x == 0;
  return where(is_zero, 0, pow(where(is_zero, 1, x), power));
}

}  // namespace

Moments moments(const Tensor& x, const ReductionAttributes& reduction) {
  OpOutputs outputs = dispatch({kMoments, {&x, 1}, reduction});
  return {std::move(outputs[0]), std::move(outputs[1])};
}

std::pair<Tensor, Tensor> centered_sums(const Tensor& weights, const Tensor& x, const Tensor& center,
                                        const ReductionAttributes& reduction) {
  OpOutputs outputs = dispatch({kCenteredSums, std::array{weights, x, center}, reduction});
  return {std::move(outputs[0]), std::move(outputs[1])};
}

Tensor var(const Tensor& x, const Dims& dims, bool unbiased, bool keepdim) {
  return wide_variance("var", x, dims, unbiased, keepdim).to(full_precision_dtype(x));
}

Tensor std(const Tensor& x, const Dims& dims, bool unbiased, bool keepdim) {
  return root(wide_variance("std", x, dims, unbiased, keepdim), 0.5).to(full_precision_dtype(x));
}

Tensor norm(const Tensor& x, double p, const Dims& dims, bool keepdim) {
  const ReductionAttributes reduction = statistic_over("norm", x, dims);
  const DType dtype = full_precision_dtype(x);
  if (p == 2) return finish_reduction(call_op(kEuclideanNorm, {x}, reduction), reduction, keepdim).to(dtype);
  if (p == 0) return sum(x != 0, dims, keepdim).to(dtype);
  if (p == 1) return sum(abs(x), dims, keepdim);
  if (std::isinf(p)) return (p > 0 ? amax : amin)(abs(x), dims, keepdim).to(dtype);
  const Tensor total = sum(pow(abs(widened(x)), p), dims, keepdim);
  return (p > 1 ? root(total, 1 / p) : pow(total, 1 / p)).to(dtype);
}

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
  const Tensor wide = widened(x);
  const ReductionAttributes reduction = reduction_over("logsumexp", x, dims, wide.dtype());
  const DType dtype = is_floating_point(x.dtype()) ? full_precision_dtype(x) : DType::f32;
  if (x.numel() == 0) return log(sum(wide, dims, keepdim)).to(dtype);
  const Tensor shift = nan_to_num(amax(wide.detach(), dims, true), 0, 0, 0);
  return finish_reduction(log(sum(exp(wide - shift), dims, true)) + shift, reduction, keepdim).to(dtype);
}

}  // namespace wick
