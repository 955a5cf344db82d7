#include <wick/internal/check.h>
#include <wick/internal/precision.h>
#include <wick/ops/logic.h>
#include <wick/ops/math.h>
#include <wick/ops/reduction.h>

#include <limits>

#include "fused.h"
#include "pointwise.h"

namespace wick {
namespace {

constinit const Op kSub{
    .name = "sub",
    .infer = infer_numeric,
    .gradient =
        [](Backward& b) {
          b.set(0, b.grad());
          if (b.needs(1)) b.set(1, -b.grad());
        },
    .pointwise = true,
};

/// For the two factors from input `first` on.
void product_gradient(Backward& b, std::size_t first) {
  if (b.needs(first)) b.set(first, b.grad() * b.input(first + 1));
  if (b.needs(first + 1)) b.set(first + 1, b.grad() * b.input(first));
}

void addcmul_gradient(Backward& b) {
  b.set(0, b.grad());
  product_gradient(b, 1);
}

constinit const Op kAddcmul{.name = "addcmul",
                            .infer = infer_numeric,
                            .gradient = addcmul_gradient,
                            .keeps = {.factors = {1, 2}},
                            .pointwise = true};

constinit const Op kScaleAndShift{
    .name = "addcmul",
    .infer = infer_with_dtype_of<1>,
    .gradient = addcmul_gradient,
    .keeps = {.factors = {1, 2}},
    .pointwise = true,
};

constinit const Op kLerp{
    .name = "lerp",
    .infer = infer_real,
    .gradient =
        [](Backward& b) {
          if (b.needs(0)) b.set(0, b.grad() * (1 - b.input(2)));
          if (b.needs(1)) b.set(1, b.grad() * b.input(2));
          if (b.needs(2)) b.set(2, b.grad() * (b.input(1) - b.input(0)));
        },
    .keeps = {.factors = {0, 1, 2}},
    .pointwise = true,
};

constinit const Op kDivisorBackward{
    .name = "divisor_backward",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs {
      return {-(call.inputs[0] / call.inputs[2]) * (call.inputs[1] / call.inputs[2])};
    },
    .pointwise = true,
};

constinit const Op kDiv{
    .name = "div",
    .infer = infer_real,
    .gradient =
        [](Backward& b) {
          if (b.needs(0)) b.set(0, b.grad() / b.input(1));
          if (b.needs(1)) b.set(1, call_op(kDivisorBackward, {b.grad(), b.input(0), b.input(1)}));
        },
    .keeps = {.inputs = {1}, .factors = {0}},
    .pointwise = true,
};

constinit const Op kFloorDivide{
    .name = "floor_divide", .infer = infer_numeric, .gradient = zero_gradient, .pointwise = true};

constinit const Op kRemainder{
    .name = "remainder",
    .infer = infer_numeric,
    .gradient =
        [](Backward& b) {
          b.set(0, b.grad());
          if (b.needs(1)) b.set(1, -b.grad() * floor_divide(b.input(0), b.input(1)));
        },
    .keeps = {.inputs = {0, 1}},
    .pointwise = true,
};

constinit const Op kPow{
    .name = "pow",
    .infer = infer_numeric,
    .gradient =
        [](Backward& b) {
          const Tensor base = b.input(0);
          const Tensor exponent = b.input(1);
          // The limits at a base of zero are taken to be zero, where the formulas would give NaN.
          if (b.needs(0)) b.set(0, where(exponent == 0, 0, b.grad() * exponent * pow(base, exponent - 1)));
          if (!b.needs(1)) return;
          const Tensor logarithm = log(base.to(promote_types(base.dtype(), b.grad().dtype())));
          b.set(1, where((base == 0) & (exponent >= 0), 0, b.grad() * pow(base, exponent) * logarithm));
        },
    .keeps = {.inputs = {0, 1}},
    .pointwise = true,
};

/// The operand that wins takes the gradient, and equal ones share it.
template <Tensor (*Loses)(const Operand&, const Operand&)>
void extremum_gradient(Backward& b) {
  const Tensor shared = where(b.input(0) == b.input(1), b.grad() / 2, b.grad());
  for (std::size_t i = 0; i < 2; ++i) {
    if (b.needs(i)) b.set(i, where(Loses(b.input(i), b.input(1 - i)), 0, shared));
  }
}

constinit const Op kMaximum{.name = "maximum",
                            .infer = infer_pointwise,
                            .gradient = extremum_gradient<lt>,
                            .keeps = {.inputs = {0, 1}},
                            .pointwise = true};
constinit const Op kMinimum{.name = "minimum",
                            .infer = infer_pointwise,
                            .gradient = extremum_gradient<gt>,
                            .keeps = {.inputs = {0, 1}},
                            .pointwise = true};

constinit const Op kClamp{
    .name = "clamp",
    .infer = infer_numeric,
    .gradient =
        [](Backward& b) {
          const Tensor x = b.input(0);
          const Tensor low = b.input(1);
          const Tensor high = b.input(2);
          if (b.needs(0)) b.set(0, where((x >= low) & (x <= high), b.grad(), 0));
          if (b.needs(1)) b.set(1, where((x < low) & (low < high), b.grad(), 0));
          if (b.needs(2)) b.set(2, where((x > high) | (high < low), b.grad(), 0));
        },
    .keeps = {.inputs = {0, 1, 2}},
    .pointwise = true,
};

constinit const Op kNeg{
    .name = "neg", .infer = infer_numeric, .gradient = [](Backward& b) { b.set(0, -b.grad()); }, .pointwise = true};

const Tensor& update(const Op& op, const Tensor& x, const Operand& other) {
  apply(op, {x, other}, &x);
  return x;
}

DType dtype_of(const Operand& operand) {
  return operand.tensor() != nullptr ? operand.tensor()->dtype() : operand.number().dtype();
}

Tensor divide(const Op& op, const Operand& a, const Operand& b) {
  if (!is_floating_point(dtype_of(a)) && !is_floating_point(dtype_of(b))) {
    const Tensor* const divisor = b.tensor();
    check(divisor == nullptr ? b.number().as<bool>() : !divisor->has_data() || all(*divisor).item<bool>(),
          "{}: an integer is divided by zero", op.name);
  }
  return apply(op, {a, b});
}

Tensor clamp_into(const Tensor* destination, const Tensor& x, const std::optional<Operand>& min,
                  const std::optional<Operand>& max) {
  using Whole = std::numeric_limits<std::int64_t>;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  check(min || max, "clamp: give at least one bound");
  const bool is_real = is_floating_point(x.dtype());
  return apply(kClamp,
               {x, min.value_or(is_real ? Scalar(-infinity) : Scalar(Whole::min())),
                max.value_or(is_real ? Scalar(infinity) : Scalar(Whole::max()))},
               destination);
}

}  // namespace

constinit const Op kAdd{
    .name = "add",
    .infer = infer_pointwise,
    .gradient =
        [](Backward& b) {
          b.set(0, b.grad());
          b.set(1, b.grad());
        },
    .pointwise = true,
};

constinit const Op kMul{
    .name = "mul",
    .infer = infer_pointwise,
    .gradient = [](Backward& b) { product_gradient(b, 0); },
    .keeps = {.factors = {0, 1}},
    .pointwise = true,
};

Tensor add(const Operand& a, const Operand& b) { return apply(kAdd, {a, b}); }
Tensor sub(const Operand& a, const Operand& b) { return apply(kSub, {a, b}); }
Tensor mul(const Operand& a, const Operand& b) { return apply(kMul, {a, b}); }
Tensor div(const Operand& a, const Operand& b) { return apply(kDiv, {a, b}); }
Tensor floor_divide(const Operand& a, const Operand& b) { return divide(kFloorDivide, a, b); }
Tensor remainder(const Operand& a, const Operand& b) { return divide(kRemainder, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return apply(kMaximum, {a, b}); }
Tensor minimum(const Operand& a, const Operand& b) { return apply(kMinimum, {a, b}); }
Tensor addcmul(const Operand& a, const Operand& b, const Operand& c) { return apply(kAddcmul, {a, b, c}); }
Tensor lerp(const Tensor& start, const Operand& end, const Operand& weight) {
  return apply(kLerp, {start, end, weight});
}
Tensor neg(const Tensor& x) { return call_op(kNeg, {x}); }

Tensor scale_and_shift(const Tensor& x, const Tensor& scale, const Tensor& shift) {
  return call_op(kScaleAndShift, {shift, x, scale});
}

Tensor pow(const Operand& base, const Operand& exponent) {
  if (base.tensor() == nullptr) return apply(kPow, {base, exponent});
  const Tensor x = at_full_precision(*base.tensor());
  if (exponent.tensor() != nullptr) return apply(kPow, {x, exponent});
  const auto power = exponent.number().as<double>();
  if (is_floating_point(x.dtype())) {
    // The common powers cost a small part of the general function.
    if (power == 2) return x * x;
    if (power == 3) return x * x * x;
    if (power == 0.5) return sqrt(x);
    if (power == -0.5) return rsqrt(x);
    if (power == -1) return 1 / x;
  } else {
    check(power >= 0 || dtype_of(exponent) == DType::f64,
          "pow: integers have no negative whole powers; convert them with to()");
  }
  return apply(kPow, {x, exponent});
}

Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  return clamp_into(nullptr, x, min, max);
}

const Tensor& clamp_(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  clamp_into(&x, x, min, max);
  return x;
}

const Tensor& operator+=(const Tensor& x, const Operand& other) { return update(kAdd, x, other); }
const Tensor& operator-=(const Tensor& x, const Operand& other) { return update(kSub, x, other); }
const Tensor& operator*=(const Tensor& x, const Operand& other) { return update(kMul, x, other); }
const Tensor& operator/=(const Tensor& x, const Operand& other) { return update(kDiv, x, other); }

const Tensor& addcmul_(const Tensor& x, const Operand& b, const Operand& c) {
  apply(kAddcmul, {x, b, c}, &x);
  return x;
}

}  // namespace wick
