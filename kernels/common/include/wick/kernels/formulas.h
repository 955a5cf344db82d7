#pragma once

#include <wick/kernels/portable.h>

#include <array>
#include <limits>
#include <string_view>
#include <tuple>

/// The arithmetic of pointwise ops, written once for any number type `V`, scalar or vector. A back end's `V` converts
/// from a literal and has the arithmetic operators. `<`, `<=` and `==` give what `select(condition, a, b)` takes.
/// Argument-dependent lookup finds that, `max` and `min` (both NaN if either argument is), and the C library's
/// functions.
namespace wick::formulas {

/// The types that an op can compute in, and so needs a form for.
enum class Domain { reals, integers, both };

template <int Arity, Domain Numbers, bool GivesBool = false>
struct Formula {
  static constexpr int arity = Arity;
  static constexpr bool covers_reals = Numbers != Domain::integers;
  static constexpr bool covers_integers = Numbers != Domain::reals;

  /// Whether the op's result is bool. The formula then gives 0 or 1.
  static constexpr bool gives_bool = GivesBool;
};

template <int Arity>
using Exact = Formula<Arity, Domain::both>;

template <int Arity>
using Real = Formula<Arity, Domain::reals>;

using Bitwise = Formula<2, Domain::integers>;
using Comparison = Formula<2, Domain::both, true>;

/// Defines the formula `Type` of the op `op_name`; the function's body follows.
#define WICK_FORMULA(Type, op_name, Kind, ...)   \
  struct Type : Kind {                           \
    static constexpr const char* name = op_name; \
    template <class V>                           \
    static WICK_PORTABLE V apply(__VA_ARGS__);   \
  };                                             \
  template <class V>                             \
  WICK_PORTABLE V Type::apply(__VA_ARGS__)

/// `value * sigmoid(x)`. Networks spend much time here, so a back end may overload it.
template <class V>
WICK_PORTABLE V gated(V value, V x) {
  return value / (V(1) + exp(-x));
}

// clang-format off
WICK_FORMULA(Add, "add", Exact<2>, V a, V b) { return a + b; }
WICK_FORMULA(Sub, "sub", Exact<2>, V a, V b) { return a - b; }
WICK_FORMULA(Mul, "mul", Exact<2>, V a, V b) { return a * b; }
WICK_FORMULA(Div, "div", Real<2>, V a, V b) { return a / b; }
WICK_FORMULA(DivisorBackward, "divisor_backward", Real<3>, V g, V a, V b) { return -(g / b) * (a / b); }
WICK_FORMULA(FloorDivide, "floor_divide", Exact<2>, V a, V b) { return floor_divide(a, b); }
WICK_FORMULA(Remainder, "remainder", Exact<2>, V a, V b) { return floor_remainder(a, b); }
WICK_FORMULA(Pow, "pow", Exact<2>, V a, V b) { return pow(a, b); }
WICK_FORMULA(Maximum, "maximum", Exact<2>, V a, V b) { return max(a, b); }
WICK_FORMULA(Minimum, "minimum", Exact<2>, V a, V b) { return min(a, b); }
WICK_FORMULA(Clamp, "clamp", Exact<3>, V x, V low, V high) { return min(max(x, low), high); }
WICK_FORMULA(Addcmul, "addcmul", Exact<3>, V a, V b, V c) { return a + b * c; }
WICK_FORMULA(Lerp, "lerp", Real<3>, V a, V b, V w) { return select(abs(w) < V(0.5), a + w * (b - a), b - (b - a) * (V(1) - w)); }
WICK_FORMULA(Combine, "combine", Real<5>, V x, V a, V y, V b, V c) { return x * a + (y * b + c); }
WICK_FORMULA(Subcmul, "subcmul", Real<3>, V a, V b, V c) { return a - b * c; }
WICK_FORMULA(OverDeviation, "over_deviation", Real<3>, V x, V variance, V eps) { return x / sqrt(variance + eps); }
WICK_FORMULA(Neg, "neg", Exact<1>, V x) { return -x; }

WICK_FORMULA(Eq, "eq", Comparison, V a, V b) { return select(a == b, V(1), V(0)); }
WICK_FORMULA(Ne, "ne", Comparison, V a, V b) { return select(a == b, V(0), V(1)); }
WICK_FORMULA(Lt, "lt", Comparison, V a, V b) { return select(a < b, V(1), V(0)); }
WICK_FORMULA(Le, "le", Comparison, V a, V b) { return select(a <= b, V(1), V(0)); }
WICK_FORMULA(And, "bitwise_and", Bitwise, V a, V b) { return a & b; }
WICK_FORMULA(Or, "bitwise_or", Bitwise, V a, V b) { return a | b; }
WICK_FORMULA(Xor, "bitwise_xor", Bitwise, V a, V b) { return a ^ b; }
WICK_FORMULA(Where, "where", Exact<3>, V a, V b, V condition) { return select(condition == V(0), b, a); }
WICK_FORMULA(WhereAtMost, "where_at_most", Exact<3>, V x, V a, V b) { return select(a <= b, x, V(0)); }
WICK_FORMULA(NanToNum, "nan_to_num", Real<5>, V x, V nan, V above, V below, V largest) { return select(abs(x) <= largest, x, select(V(0) < x, above, select(x < V(0), below, nan))); }
WICK_FORMULA(MaskedScale, "masked_scale", Real<3>, V x, V mask, V scale) { return x * mask * scale; }

WICK_FORMULA(Abs, "abs", Exact<1>, V x) { return abs(x); }
WICK_FORMULA(Sign, "sign", Exact<1>, V x) { return select(x < V(0), V(-1), select(V(0) < x, V(1), V(0))); }
WICK_FORMULA(AbsBackward, "abs_backward", Real<2>, V g, V x) { return g * Sign::apply(x); }
WICK_FORMULA(Floor, "floor", Real<1>, V x) { return floor(x); }
WICK_FORMULA(Ceil, "ceil", Real<1>, V x) { return ceil(x); }
WICK_FORMULA(Trunc, "trunc", Real<1>, V x) { return select(x < V(0), ceil(x), floor(x)); }
WICK_FORMULA(Round, "round", Real<1>, V x) { return rint(x); }
WICK_FORMULA(Exp, "exp", Real<1>, V x) { return exp(x); }
WICK_FORMULA(Expm1, "expm1", Real<1>, V x) { return expm1(x); }
WICK_FORMULA(Log, "log", Real<1>, V x) { return log(x); }
WICK_FORMULA(Log1p, "log1p", Real<1>, V x) { return log1p(x); }
WICK_FORMULA(Log2, "log2", Real<1>, V x) { return log2(x); }
WICK_FORMULA(Log10, "log10", Real<1>, V x) { return log10(x); }
WICK_FORMULA(Sqrt, "sqrt", Real<1>, V x) { return sqrt(x); }
WICK_FORMULA(Rsqrt, "rsqrt", Real<1>, V x) { return V(1) / sqrt(x); }
WICK_FORMULA(Erf, "erf", Real<1>, V x) { return erf(x); }
WICK_FORMULA(Sin, "sin", Real<1>, V x) { return sin(x); }
WICK_FORMULA(Cos, "cos", Real<1>, V x) { return cos(x); }
WICK_FORMULA(Tan, "tan", Real<1>, V x) { return tan(x); }
WICK_FORMULA(Asin, "asin", Real<1>, V x) { return asin(x); }
WICK_FORMULA(Acos, "acos", Real<1>, V x) { return acos(x); }
WICK_FORMULA(Atan, "atan", Real<1>, V x) { return atan(x); }
WICK_FORMULA(Atan2, "atan2", Real<2>, V y, V x) { return atan2(y, x); }
WICK_FORMULA(Sinh, "sinh", Real<1>, V x) { return sinh(x); }
WICK_FORMULA(Cosh, "cosh", Real<1>, V x) { return cosh(x); }

WICK_FORMULA(Relu, "relu", Exact<1>, V x) { return max(x, V(0)); }
WICK_FORMULA(ReluBackward, "relu_backward", Real<2>, V g, V y) { return select(y <= V(0), V(0), g); }
WICK_FORMULA(Relu6, "relu6", Exact<1>, V x) { return min(max(x, V(0)), V(6)); }
WICK_FORMULA(Relu6Backward, "relu6_backward", Real<2>, V g, V y) { return select(V(6) <= y, V(0), ReluBackward::apply(g, y)); }
WICK_FORMULA(LeakyRelu, "leaky_relu", Real<2>, V x, V slope) { return select(V(0) < x, x, x * slope); }
WICK_FORMULA(LeakyReluBackward, "leaky_relu_backward", Real<3>, V g, V x, V slope) { return select(V(0) < x, g, g * slope); }
WICK_FORMULA(Elu, "elu", Real<2>, V x, V alpha) { return select(V(0) < x, x, expm1(min(x, V(0))) * alpha); }
WICK_FORMULA(EluBackward, "elu_backward", Real<3>, V g, V x, V alpha) { return select(V(0) < x, g, g * exp(min(x, V(0))) * alpha); }
WICK_FORMULA(Tanh, "tanh", Real<1>, V x) { return tanh(x); }
WICK_FORMULA(TanhBackward, "tanh_backward", Real<2>, V g, V y) { return g * (V(1) - y * y); }
WICK_FORMULA(Sigmoid, "sigmoid", Real<1>, V x) { return gated(V(1), x); }
WICK_FORMULA(SigmoidBackward, "sigmoid_backward", Real<2>, V g, V y) { return g * y * (V(1) - y); }
WICK_FORMULA(Softplus, "softplus", Real<1>, V x) { return max(x, V(0)) + log1p(exp(-abs(x))); }
WICK_FORMULA(SoftplusBackward, "softplus_backward", Real<2>, V g, V x) { return gated(g, x); }
WICK_FORMULA(Logsigmoid, "logsigmoid", Real<1>, V x) { return -Softplus::apply(-x); }
WICK_FORMULA(LogsigmoidBackward, "logsigmoid_backward", Real<2>, V g, V x) { return gated(g, -x); }
WICK_FORMULA(Silu, "silu", Real<1>, V x) { return gated(x, x); }
WICK_FORMULA(Hardsigmoid, "hardsigmoid", Real<1>, V x) { return Relu6::apply(x + V(3)) * V(1.0 / 6); }
WICK_FORMULA(HardsigmoidBackward, "hardsigmoid_backward", Real<2>, V g, V x) { return select(abs(x) < V(3), g * V(1.0 / 6), V(0)); }
WICK_FORMULA(Hardswish, "hardswish", Real<1>, V x) { return x * Hardsigmoid::apply(x); }
// clang-format on

WICK_FORMULA(HardswishBackward, "hardswish_backward", Real<2>, V g, V x) {
  return select(x <= V(-3), V(0), select(x < V(3), g * (x * V(1.0 / 3) + V(0.5)), g));
}

WICK_FORMULA(SiluBackward, "silu_backward", Real<2>, V g, V x) {
  const V gate = Sigmoid::apply(x);
  return g * gate * (V(1) + x * (V(1) - gate));
}

template <class V>
WICK_PORTABLE V normal_cdf(V x) {
  return V(0.5) + V(0.5) * erf(x * V(0.70710678118654752));
}

WICK_FORMULA(Gelu, "gelu", Real<1>, V x) { return x * normal_cdf(x); }

WICK_FORMULA(GeluBackward, "gelu_backward", Real<2>, V g, V x) {
  return g * (normal_cdf(x) + x * exp(x * x * V(-0.5)) * V(0.39894228040143268));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which costs less and keeps its digits in the tail.
inline constexpr double kGeluLinear = 1.5957691216057307;
inline constexpr double kGeluCubic = kGeluLinear * 0.044715;

WICK_FORMULA(GeluTanh, "gelu_tanh", Real<1>, V x) { return gated(x, x * (V(kGeluLinear) + x * x * V(kGeluCubic))); }

WICK_FORMULA(GeluTanhBackward, "gelu_tanh_backward", Real<2>, V g, V x) {
  const V gate = Sigmoid::apply(x * (V(kGeluLinear) + x * x * V(kGeluCubic)));
  const V bend = x * gate * (V(1) - gate);
  return g * (gate + bend * V(kGeluLinear) + bend * x * x * V(3 * kGeluCubic));
}

// tanh(softplus(x)) is n / (n + 2), with n = e^x (e^x + 2). Beyond 20 it is 1 to the last digit.
WICK_FORMULA(Mish, "mish", Real<1>, V x) {
  const V power = exp(min(x, V(20)));
  const V n = power * (power + V(2));
  return x * (n / (n + V(2)));
}

WICK_FORMULA(MishBackward, "mish_backward", Real<2>, V g, V x) {
  const V limited = min(x, V(20));
  const V power = exp(limited);
  const V n = power * (power + V(2));
  const V share = V(1) / (n + V(2));
  return g * share * (n + limited * V(4) * power * (power + V(1)) * share);
}

WICK_FORMULA(SquaredError, "squared_error", Real<2>, V x, V target) { return (x - target) * (x - target); }

WICK_FORMULA(SquaredErrorBackward, "squared_error_backward", Real<3>, V g, V x, V target) {
  return g * (x - target) * V(2);
}

WICK_FORMULA(SmoothL1, "smooth_l1", Real<3>, V x, V target, V beta) {
  const V distance = abs(x - target);
  return select(distance < beta, distance * distance / (beta + beta), distance - beta * V(0.5));
}

WICK_FORMULA(SmoothL1Backward, "smooth_l1_backward", Real<4>, V g, V x, V target, V beta) {
  return g * Clamp::apply((x - target) / beta, V(-1), V(1));
}

// The softplus of x and of -x share their tail. No terms cancel, so a small loss keeps its digits.
WICK_FORMULA(LogitLoss, "logit_loss", Real<3>, V x, V target, V pos_weight) {
  const V yes = target * pos_weight;
  const V no = V(1) - target;
  return log1p(exp(-abs(x))) * (yes + no) + abs(x) * select(x < V(0), yes, no);
}

WICK_FORMULA(LogitLossBackward, "logit_loss_backward", Real<4>, V g, V x, V target, V pos_weight) {
  const V yes = target * pos_weight;
  const V no = V(1) - target;
  const V odds = exp(-abs(x));
  return g * select(x < V(0), no * odds - yes, no - yes * odds) / (V(1) + odds);
}

#undef WICK_FORMULA

/// Back ends make a kernel of each, under its name.
using All = std::tuple<Add, Sub, Mul, Div, DivisorBackward, FloorDivide, Remainder, Pow, Maximum, Minimum, Clamp,
                       Addcmul, Lerp, Combine, Subcmul, OverDeviation, Neg, Eq, Ne, Lt, Le, And, Or, Xor, Where,
                       WhereAtMost, NanToNum, MaskedScale, Abs, Sign, AbsBackward, Floor, Ceil, Trunc, Round, Exp,
                       Expm1, Log, Log1p, Log2, Log10, Sqrt, Rsqrt, Erf, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh,
                       Cosh, Relu, ReluBackward, Relu6, Relu6Backward, LeakyRelu, LeakyReluBackward, Elu, EluBackward,
                       Tanh, TanhBackward, Sigmoid, SigmoidBackward, Softplus, SoftplusBackward, Logsigmoid,
                       LogsigmoidBackward, Silu, SiluBackward, Hardsigmoid, HardsigmoidBackward, Hardswish,
                       HardswishBackward, Gelu, GeluBackward, GeluTanh, GeluTanhBackward, Mish, MishBackward,
                       SquaredError, SquaredErrorBackward, SmoothL1, SmoothL1Backward, LogitLoss, LogitLossBackward>;

inline constexpr int kCount = std::tuple_size_v<All>;
inline constexpr int kMaxArity = 5;

template <int Index>
using At = std::tuple_element_t<Index, All>;

template <class... Each>
constexpr std::array<std::string_view, kCount> names_of(const std::tuple<Each...>& /*all*/) {
  std::array<std::string_view, kCount> names;
  std::size_t next = 0;
  ((names[next++] = Each::name), ...);  // nvcc mistranslates a braced list of them
  return names;
}

inline constexpr std::array<std::string_view, kCount> kNames = names_of(All{});

/// The position of an op's formula; `kCount` if it has none.
constexpr int position_of(std::string_view op) {
  int position = 0;
  while (position < kCount && kNames[position] != op) ++position;
  return position;
}

/// What a reduction by `Add`, `Mul`, `Maximum` or `Minimum` starts from.
template <class T, class Formula>
constexpr T identity_of() {
  using Limits = std::numeric_limits<T>;
  if (std::is_same_v<Formula, Maximum>) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  if (std::is_same_v<Formula, Minimum>) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return std::is_same_v<Formula, Mul> ? 1 : 0;
}

}  // namespace wick::formulas
