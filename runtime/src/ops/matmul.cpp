#include <wick/backward.h>
#include <wick/flop_formulas.h>
#include <wick/internal/check.h>
#include <wick/ops/matmul.h>
#include <wick/ops/pointwise.h>
#include <wick/ops/reduction.h>

#include "checks.h"

namespace wick {
namespace {

/// As one row of the input for each element of the output.
double linear_flops(const OpCall& call, const OpOutputs& outputs) {
  const std::int64_t features = call.inputs[0].size(-1);
  return mm_flop({outputs[0].numel(), features}, {features, 1});
}

OutputSpecs infer_linear(const OpCall& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& weight = call.inputs[1];
  check(weight.dim() == 2, "linear: the weight has shape {}, but must be [out, in]", weight.shape());
  check(x.dim() > 0 && x.size(-1) == weight.size(1), "linear: input has shape {} but the weight {} expects {} features",
        x.shape(), weight.shape(), weight.size(1));
  check_bias("linear", call.inputs[2], weight, weight.size(0));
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

/// [..., features] as a matrix.
Tensor as_rows(const Tensor& x) { return x.dim() == 2 ? x : x.dim() == 1 ? x.unsqueeze(0) : x.flatten(0, -2); }

/// `grad.T @ x`, for matrices `x` and `grad`: a product over all their rows, which neither has contiguous.
constinit const Op kWeightGradient{
    .name = "linear_weight_gradient",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const Shape shape{call.inputs[1].size(1), call.inputs[0].size(1)};
      return {TensorSpec::contiguous(shape, common_floating_dtype(call), common_device(call))};
    },
    .gradient =
        [](Backward& b) {
          if (b.needs(0)) b.set(0, matmul(b.input(1), b.grad()));
          if (b.needs(1)) b.set(1, linear(b.input(0), b.grad()));
        },
    .keeps = {.factors = {0, 1}},
    .flops = [](const OpCall& call,
                const OpOutputs& outputs) { return mm_flop(call.inputs[1].shape(), outputs[0].shape()); },
};

/// Laid out like the weight, which is transposed where it comes from `matmul`.
Tensor weight_gradient(const Tensor& x, const Tensor& grad, const TensorSpec& weight) {
  const bool is_transposed = weight.strides[0] == 1 && weight.strides[1] > 1;
  return is_transposed ? call_op(kWeightGradient, {grad, x}).t() : call_op(kWeightGradient, {x, grad});
}

constinit const Op kLinear{
    .name = "linear",
    .infer = infer_linear,
    .gradient =
        [](Backward& b) {
          b.set(2, b.grad());
          if (b.needs(1)) b.set(1, weight_gradient(as_rows(b.input(0)), as_rows(b.grad()), b.input_spec(1)));
          if (b.needs(0)) b.set(0, matmul(b.grad(), b.input(1)));
        },
    .keeps = {.factors = {0, 1}},
    .flops = linear_flops,
    .autocast = Precision::reduced,
};

constinit const Op kBmm{
    .name = "bmm",
    .infer = infer_bmm,
    .gradient =
        [](Backward& b) {
          if (b.needs(0)) b.set(0, bmm(b.grad(), b.input(1).transpose(1, 2)));
          if (b.needs(1)) b.set(1, bmm(b.input(0).transpose(1, 2), b.grad()));
        },
    .keeps = {.factors = {0, 1}},
    .flops = [](const OpCall& call,
                const OpOutputs& /*outputs*/) { return bmm_flop(call.inputs[0].shape(), call.inputs[1].shape()); },
    .autocast = Precision::reduced,
};

void check_ranks(std::string_view op, const Tensor& a, const Tensor& b, std::int64_t rank) {
  check(a.dim() == rank && b.dim() == rank, "{}: needs two {}, not shapes {} and {}", op,
        rank == 1 ? "vectors" : "matrices", a.shape(), b.shape());
}

Tensor add_to_product(std::string_view op, const Tensor& addend, const Tensor& product, double beta, double alpha) {
  check(broadcast_shapes(op, product.shape(), addend.shape()) == product.shape(),
        "{}: a tensor of shape {} cannot be added to a product of shape {}", op, addend.shape(), product.shape());
  if (beta == 0) return alpha == 1 ? product : product * alpha;
  const Tensor scaled = (beta == 1 ? addend : addend * beta).to(product.dtype());
  return alpha == 1 ? product + scaled : addcmul(scaled, product, alpha);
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
  // With the matrix as the weight, a kernel has whole vectors of results to compute.
  if (b.dim() == 1 && a.dim() == 2) return linear(b, a);
  if (b.dim() == 1) return linear(a, b.unsqueeze(0)).squeeze(-1);
  if (b.dim() == 2) return linear(a, b.transpose(0, 1));
  if (a.dim() == 1) return matmul(a.unsqueeze(0), b).squeeze(-2);
  const Shape batch = broadcast_shapes("matmul", batch_shape(a), batch_shape(b));
  return bmm(as_matrices(a, batch), as_matrices(b, batch)).view(with_matrix(batch, a.size(-2), b.size(-1)));
}

Tensor mm(const Tensor& a, const Tensor& b) {
  check_ranks("mm", a, b, 2);
  return matmul(a, b);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  check_ranks("dot", a, b, 1);
  check(a.shape() == b.shape(), "dot: vectors of shapes {} and {} cannot be multiplied", a.shape(), b.shape());
  return sum(a * b);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  check_ranks("outer", a, b, 1);
  return a.unsqueeze(1) * b;
}

Tensor addmm(const Tensor& addend, const Tensor& a, const Tensor& b, double beta, double alpha) {
  return add_to_product("addmm", addend, mm(a, b), beta, alpha);
}

Tensor baddbmm(const Tensor& addend, const Tensor& a, const Tensor& b, double beta, double alpha) {
  return add_to_product("baddbmm", addend, bmm(a, b), beta, alpha);
}

}  // namespace wick
