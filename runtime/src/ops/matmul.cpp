#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/ops/matmul.h>

#include "checks.h"

namespace wick {
namespace {

/// Every output element sums over the first input's last dimension.
double product_flops(const OpCall& call, const OpOutputs& outputs) {
  return 2.0 * static_cast<double>(outputs[0].numel()) * static_cast<double>(call.inputs[0].size(-1));
}

OutputSpecs infer_linear(const OpCall& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& weight = call.inputs[1];
  check(weight.dim() == 2, "linear: the weight has shape {}, but must be [out, in]", weight.shape());
  check(x.dim() > 0 && x.size(-1) == weight.size(1), "linear: input has shape {} but the weight {} expects {} features",
        x.shape(), weight.shape(), weight.size(1));
  check_bias("linear", call.inputs[2], weight);
  Shape shape = x.shape();
  shape.back() = weight.size(0);
  return {TensorSpec::contiguous(shape, common_floating_dtype(call), common_device(call))};
}

OutputSpecs infer_bmm(const OpCall& call) {
  const Shape& a = call.inputs[0].shape();
  const Shape& b = call.inputs[1].shape();
  check(a.size() == 3 && b.size() == 3 && a[0] == b[0] && a[2] == b[1],
        "bmm: shapes {} and {} are not [batch, m, k] and [batch, k, n]", a, b);
  return {TensorSpec::contiguous({a[0], a[1], b[2]}, common_floating_dtype(call), common_device(call))};
}

constinit const Op kLinear{.name = "linear", .infer = infer_linear, .flops = product_flops};
constinit const Op kBmm{.name = "bmm", .infer = infer_bmm, .flops = product_flops};

Shape batch_shape(const Tensor& x) { return Shape(std::span(x.shape().data(), x.shape().size() - 2)); }

Shape with_matrix(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

/// `x` broadcast to `batch`, as [matrices, rows, columns].
Tensor as_matrices(const Tensor& x, const Shape& batch) {
  return x.expand(with_matrix(batch, x.size(-2), x.size(-1))).flatten(0, -3);
}

}  // namespace

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) { return call_op(kLinear, {x, weight, bias}); }

Tensor bmm(const Tensor& a, const Tensor& b) { return call_op(kBmm, {a, b}); }

Tensor matmul(const Tensor& a, const Tensor& b) {
  check(a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(b.dim() == 1 ? 0 : -2),
        "matmul: tensors of shapes {} and {} cannot be multiplied", a.shape(), b.shape());
  if (b.dim() == 1) return linear(a, b.unsqueeze(0)).squeeze(-1);
  if (b.dim() == 2) return linear(a, b.transpose(0, 1));
  if (a.dim() == 1) return matmul(a.unsqueeze(0), b).squeeze(-2);
  const Shape batch = broadcast_shapes("matmul", batch_shape(a), batch_shape(b));
  return bmm(as_matrices(a, batch), as_matrices(b, batch)).view(with_matrix(batch, a.size(-2), b.size(-1)));
}

}  // namespace wick
