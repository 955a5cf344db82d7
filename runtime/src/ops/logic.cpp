#include <wick/internal/check.h>
#include <wick/internal/precision.h>
#include <wick/ops/logic.h>
#include <wick/ops/math.h>
#include <wick/ops/reduction.h>

#include <limits>

#include "pointwise.h"

namespace wick {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

OutputSpecs infer_comparison(const OpCall& call) {
  OutputSpecs outputs = infer_pointwise(call);
  outputs[0].dtype = DType::boolean;
  return outputs;
}

OutputSpecs infer_bitwise(const OpCall& call) {
  OutputSpecs outputs = infer_pointwise(call);
  check(!is_floating_point(outputs[0].dtype), "{}: needs bool or integer tensors, not {}", call.op.name,
        outputs[0].dtype);
  return outputs;
}

constinit const Op kEq{.name = "eq", .infer = infer_comparison, .pointwise = true};
constinit const Op kNe{.name = "ne", .infer = infer_comparison, .pointwise = true};
constinit const Op kLt{.name = "lt", .infer = infer_comparison, .pointwise = true};
constinit const Op kLe{.name = "le", .infer = infer_comparison, .pointwise = true};
constinit const Op kAnd{.name = "bitwise_and", .infer = infer_bitwise, .pointwise = true};
constinit const Op kOr{.name = "bitwise_or", .infer = infer_bitwise, .pointwise = true};
constinit const Op kXor{.name = "bitwise_xor", .infer = infer_bitwise, .pointwise = true};

/// From a tensor, what replaces NaN and each infinity, and the largest finite number.
constinit const Op kNanToNum{.name = "nan_to_num",
                             .infer = infer_real,
                             .gradient = [](Backward& b) { b.set(0, where(isfinite(b.input(0)), b.grad(), 0)); },
                             .keeps = {.inputs = {0}},
                             .pointwise = true};

/// The condition comes last, so that the result is laid out like the values.
constinit const Op kWhere{
    .name = "where",
    .infer = infer_pointwise,
    .gradient =
        [](Backward& b) {
          if (b.needs(0)) b.set(0, where(b.input(2), b.grad(), 0));
          if (b.needs(1)) b.set(1, where(b.input(2), 0, b.grad()));
        },
    .keeps = {.inputs = {2}},
    .pointwise = true,
};

/// A number that is compared with 16-bit floats is rounded as they were, or `x == 0.1` could never hold.
Tensor compare(const Op& op, const Operand& a, const Operand& b) {
  const Tensor* const tensor = a.tensor() != nullptr ? a.tensor() : b.tensor();
  if (tensor == nullptr || size_of(tensor->dtype()) != 2) return apply(op, {a, b});
  const auto rounded = [&](const Operand& operand) {
    return operand.tensor() != nullptr ? *operand.tensor() : operand.as_tensor(DType::f32).to(tensor->dtype());
  };
  return apply(op, {rounded(a), rounded(b)});
}

Tensor choose(std::string_view op, const Tensor& condition, const Operand& a, const Operand& b,
              const Tensor* destination) {
  check(condition.dtype() == DType::boolean, "{}: the mask holds {}, not bool; compare it, or convert it with to()", op,
        condition.dtype());
  return apply(kWhere, {a, b, condition}, destination);
}

Tensor fill(const Tensor& x, const Tensor& mask, const Operand& value, const Tensor* destination) {
  return choose("masked_fill", mask, value.as_tensor(x.dtype()).to(x.dtype()), x, destination);
}

double largest_finite(DType dtype) {
  return dtype == DType::f64   ? std::numeric_limits<double>::max()
         : dtype == DType::f32 ? std::numeric_limits<float>::max()
         : dtype == DType::f16 ? 65504
                               : 0x1.fep127;
}

}  // namespace

Tensor eq(const Operand& a, const Operand& b) { return compare(kEq, a, b); }
Tensor ne(const Operand& a, const Operand& b) { return compare(kNe, a, b); }
Tensor lt(const Operand& a, const Operand& b) { return compare(kLt, a, b); }
Tensor le(const Operand& a, const Operand& b) { return compare(kLe, a, b); }
Tensor operator&(const Operand& a, const Operand& b) { return apply(kAnd, {a, b}); }
Tensor operator|(const Operand& a, const Operand& b) { return apply(kOr, {a, b}); }
Tensor operator^(const Operand& a, const Operand& b) { return apply(kXor, {a, b}); }
Tensor operator~(const Tensor& x) { return x.dtype() == DType::boolean ? logical_not(x) : x ^ -1; }

Tensor isnan(const Tensor& x) { return ne(x, x); }
Tensor isinf(const Tensor& x) { return abs(widened(x.detach())) == kInfinity; }
Tensor isfinite(const Tensor& x) { return x.detach() * 0 == 0; }

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  return choose("where", condition, a, b, nullptr);
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) { return fill(x, mask, value, nullptr); }

const Tensor& masked_fill_(const Tensor& x, const Tensor& mask, const Operand& value) {
  fill(x, mask, value, &x);
  return x;
}

Tensor nan_to_num(const Tensor& x, double nan, std::optional<double> posinf, std::optional<double> neginf) {
  if (!is_floating_point(x.dtype())) return x.clone();
  const double largest = largest_finite(x.dtype());
  return apply(kNanToNum, {x, nan, posinf.value_or(largest), neginf.value_or(-largest), largest});
}

bool equal(const Tensor& a, const Tensor& b) { return a.shape() == b.shape() && all(a == b).item<bool>(); }

Tensor isclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  const Tensor target = b.detach().to(DType::f64);
  const Tensor distance = abs(a.detach().to(DType::f64) - target);
  return (a == b) | (isfinite(distance) & (distance <= addcmul(atol, abs(target), rtol)));
}

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  return all(isclose(a, b, rtol, atol)).item<bool>();
}

}  // namespace wick
