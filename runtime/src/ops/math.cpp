#include <wick/ops/logic.h>
#include <wick/ops/math.h>

#include <numbers>

#include "pointwise.h"

namespace wick {
namespace {

/// A real function whose gradient is `Gradient(grad, x)`.
template <auto Gradient>
constexpr Op from_input(std::string_view name, Precision autocast = Precision::unchanged) {
  return {.name = name,
          .infer = infer_real,
          .gradient = [](Backward& b) { b.set(0, Gradient(b.grad(), b.input(0))); },
          .keeps = {.inputs = {0}},
          .autocast = autocast,
          .pointwise = true};
}

/// A real function whose gradient is `Gradient(grad, y)`.
template <auto Gradient>
constexpr Op from_output(std::string_view name, Precision autocast = Precision::unchanged) {
  return {.name = name,
          .infer = infer_real,
          .gradient = [](Backward& b) { b.set(0, Gradient(b.grad(), b.output())); },
          .keeps = {.outputs = {0}},
          .autocast = autocast,
          .pointwise = true};
}

constexpr Op staircase(std::string_view name) {
  return {.name = name, .infer = infer_numeric, .gradient = zero_gradient, .pointwise = true};
}

using In = const Tensor&;
constexpr Precision kFull = Precision::full;

constinit const Op kExp = from_output<+[](In g, In y) { return g * y; }>("exp", kFull);
constinit const Op kExpm1 = from_output<+[](In g, In y) { return addcmul(g, g, y); }>("expm1", kFull);
constinit const Op kLog = from_input<+[](In g, In x) { return g / x; }>("log", kFull);
constinit const Op kLog1p = from_input<+[](In g, In x) { return g / (x + 1); }>("log1p", kFull);
constinit const Op kLog2 = from_input<+[](In g, In x) { return g / (x * std::numbers::ln2); }>("log2", kFull);
constinit const Op kLog10 = from_input<+[](In g, In x) { return g / (x * std::numbers::ln10); }>("log10", kFull);
constinit const Op kSqrt = from_output<+[](In g, In y) { return g / (y * 2); }>("sqrt");
constinit const Op kRsqrt = from_output<+[](In g, In y) { return g * (y * y * y * -0.5); }>("rsqrt", kFull);
constinit const Op kErf =
    from_input<+[](In g, In x) { return g * exp(-x * x) * (2 * std::numbers::inv_sqrtpi); }>("erf");
constinit const Op kSin = from_input<+[](In g, In x) { return g * cos(x); }>("sin");
constinit const Op kCos = from_input<+[](In g, In x) { return -g * sin(x); }>("cos");
constinit const Op kTan = from_output<+[](In g, In y) { return g * addcmul(1, y, y); }>("tan", kFull);
constinit const Op kAsin = from_input<+[](In g, In x) { return g * rsqrt(1 - x * x); }>("asin", kFull);
constinit const Op kAcos = from_input<+[](In g, In x) { return -g * rsqrt(1 - x * x); }>("acos", kFull);
constinit const Op kAtan = from_input<+[](In g, In x) { return g / addcmul(1, x, x); }>("atan");
constinit const Op kSinh = from_input<+[](In g, In x) { return g * cosh(x); }>("sinh", kFull);
constinit const Op kCosh = from_input<+[](In g, In x) { return g * sinh(x); }>("cosh", kFull);
constinit const Op kSign = staircase("sign");
constinit const Op kFloor = staircase("floor");
constinit const Op kCeil = staircase("ceil");
constinit const Op kTrunc = staircase("trunc");
constinit const Op kRound = staircase("round");

constinit const Op kAbsBackward{
    .name = "abs_backward",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs { return {call.inputs[0] * sign(call.inputs[1])}; },
    .pointwise = true,
};

constinit const Op kAbs{
    .name = "abs",
    .infer = infer_numeric,
    .gradient = [](Backward& b) { b.set(0, b.consume_grad(kAbsBackward, {b.input(0)})); },
    .keeps = {.inputs = {0}},
    .pointwise = true,
};

constinit const Op kAtan2{
    .name = "atan2",
    .infer = infer_real,
    .gradient =
        [](Backward& b) {
          const Tensor scaled = b.grad() / addcmul(square(b.input(0)), b.input(1), b.input(1));
          if (b.needs(0)) b.set(0, scaled * b.input(1));
          if (b.needs(1)) b.set(1, -scaled * b.input(0));
        },
    .keeps = {.inputs = {0, 1}},
    .pointwise = true,
};

Tensor to_whole(const Op& op, const Tensor& x) { return is_floating_point(x.dtype()) ? call_op(op, {x}) : x.clone(); }

}  // namespace

Tensor abs(const Tensor& x) { return call_op(kAbs, {x}); }
Tensor sign(const Tensor& x) { return call_op(kSign, {x}); }
Tensor floor(const Tensor& x) { return to_whole(kFloor, x); }
Tensor ceil(const Tensor& x) { return to_whole(kCeil, x); }
Tensor trunc(const Tensor& x) { return to_whole(kTrunc, x); }
Tensor round(const Tensor& x) { return to_whole(kRound, x); }
Tensor exp(const Tensor& x) { return call_op(kExp, {x}); }
Tensor expm1(const Tensor& x) { return call_op(kExpm1, {x}); }
Tensor log(const Tensor& x) { return call_op(kLog, {x}); }
Tensor log1p(const Tensor& x) { return call_op(kLog1p, {x}); }
Tensor log2(const Tensor& x) { return call_op(kLog2, {x}); }
Tensor log10(const Tensor& x) { return call_op(kLog10, {x}); }
Tensor sqrt(const Tensor& x) { return call_op(kSqrt, {x}); }
Tensor rsqrt(const Tensor& x) { return call_op(kRsqrt, {x}); }
Tensor erf(const Tensor& x) { return call_op(kErf, {x}); }
Tensor sin(const Tensor& x) { return call_op(kSin, {x}); }
Tensor cos(const Tensor& x) { return call_op(kCos, {x}); }
Tensor tan(const Tensor& x) { return call_op(kTan, {x}); }
Tensor asin(const Tensor& x) { return call_op(kAsin, {x}); }
Tensor acos(const Tensor& x) { return call_op(kAcos, {x}); }
Tensor atan(const Tensor& x) { return call_op(kAtan, {x}); }
Tensor atan2(const Operand& y, const Operand& x) { return apply(kAtan2, {y, x}); }
Tensor sinh(const Tensor& x) { return call_op(kSinh, {x}); }
Tensor cosh(const Tensor& x) { return call_op(kCosh, {x}); }

}  // namespace wick
