#include <algorithm>
#include <cfloat>
#include <cmath>

#include "table.h"

namespace wick::test {
namespace {

double nan_or(double a, double b, double value) { return std::isnan(a) || std::isnan(b) ? NAN : value; }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double limited(double x, double high) { return x < 0 ? 0 : x > high ? high : x; }
double soft_plus(double x) { return x > 40 ? x : std::log1p(std::exp(x)); }
Tensor gelu_tanh(const Tensor& x) { return gelu(x, GeluApproximation::tanh); }
Tensor cube(const Tensor& x) { return pow(x, 3); }

/// As Python has it: with the sign of the divisor.
double modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace

// clang-format off
#define UNARY(op, ...) #op, [](const Tensor& x) { return op(x); }, [](double x) -> double { return __VA_ARGS__; }
#define BINARY(op, ...) #op, [](const Tensor& a, const Tensor& b) { return op(a, b); }, \
                        [](double a, double b) -> double { return __VA_ARGS__; }
// clang-format on

const std::vector<UnaryFormula>& unary_formulas() {
  static const std::vector<UnaryFormula> formulas{
      {UNARY(neg, -x), -4, 4, true},
      {UNARY(abs, std::abs(x)), -4, 4, true},
      {UNARY(relu, x < 0 ? 0 : x), -4, 4, true},
      {UNARY(exp, std::exp(x))},
      {UNARY(log, std::log(x)), 0.1},
      {UNARY(sqrt, std::sqrt(x)), 0.1},
      {UNARY(rsqrt, 1 / std::sqrt(x)), 0.1},
      {UNARY(tanh, std::tanh(x))},
      {UNARY(sigmoid, logistic(x))},
      {UNARY(silu, x * logistic(x))},
      {UNARY(sign, x > 0   ? 1
                   : x < 0 ? -1
                           : 0),
       -4, 4, true},
      {UNARY(floor, std::floor(x)), -4, 4, true},
      {UNARY(ceil, std::ceil(x))},
      {UNARY(trunc, std::trunc(x))},
      {UNARY(round, std::nearbyint(x))},
      {UNARY(cube, x * x * x), -4, 4, true},
      {UNARY(reciprocal, 1 / x), 0.1},
      {UNARY(expm1, std::expm1(x))},
      {UNARY(log1p, std::log1p(x)), -0.9},
      {UNARY(log2, std::log2(x)), 0.1},
      {UNARY(log10, std::log10(x)), 0.1},
      {UNARY(erf, std::erf(x)), -2, 2},
      {UNARY(sin, std::sin(x))},
      {UNARY(cos, std::cos(x))},
      {UNARY(tan, std::tan(x)), -1.3, 1.3},
      {UNARY(asin, std::asin(x)), -0.9, 0.9},
      {UNARY(acos, std::acos(x)), -0.9, 0.9},
      {UNARY(atan, std::atan(x))},
      {UNARY(sinh, std::sinh(x))},
      {UNARY(cosh, std::cosh(x))},
      {UNARY(relu6, limited(x, 6)), -4, 8, true},
      {UNARY(leaky_relu, x < 0 ? 0.01 * x : x)},
      {UNARY(nan_to_num, std::isnan(x) ? 0 : std::clamp<double>(x, -FLT_MAX, FLT_MAX))},
      {UNARY(elu, x > 0 ? x : std::expm1(x))},
      {UNARY(gelu, x * std::erfc(-x / std::sqrt(2)) / 2), -4, 4, false, 3e-7},
      {UNARY(gelu_tanh, x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2)},
      {UNARY(hardsigmoid, limited(x + 3, 6) / 6)},
      {UNARY(hardswish, x * limited(x + 3, 6) / 6)},
      {UNARY(softplus, soft_plus(x))},
      {UNARY(logsigmoid, -soft_plus(-x))},
      {UNARY(mish, x * std::tanh(soft_plus(x)))},
  };
  return formulas;
}

const std::vector<BinaryFormula>& binary_formulas() {
  static const std::vector<BinaryFormula> formulas{
      {BINARY(add, a + b), -4, true},
      {BINARY(sub, a - b), -4, true},
      {BINARY(mul, a * b), -4, true},
      {BINARY(div, a / b), 0.5},
      {BINARY(maximum, nan_or(a, b, std::max(a, b))), -4, true},
      {BINARY(minimum, nan_or(a, b, std::min(a, b))), -4, true},
      {BINARY(pow, std::pow(a, b)), 0.5},
      {BINARY(atan2, std::atan2(a, b))},
      {BINARY(remainder, modulo(a, b)), 1, true},
      {BINARY(floor_divide,
              b == 0 ? a / b : std::round((a - std::fmod(a, b)) / b) - (modulo(a, b) != std::fmod(a, b) ? 1 : 0)),
       1, true},
      {BINARY(eq, a == b), -4, true},
      {BINARY(ne, a != b), -4, true},
      {BINARY(gt, a > b), -4, true},
      {BINARY(ge, a >= b), -4, true},
  };
  return formulas;
}

void add_pointwise_cases(OpTable& table) {
  for (const UnaryFormula& formula : unary_formulas()) {
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{2, 5, 3, 7}}) {
      // Errors are relative to the largest result, so a lone value stays out of the tails, where a function is flat.
      const double margin = shape.empty() ? (formula.high - formula.low) * 0.4 : 0;
      table.push_back({formula.name,
                       {{shape, formula.low + margin, formula.high - margin}},
                       [&](const Tensors& x) { return formula.op(x[0]); },
                       [&](const Arrays& x) {
                         return generate(x[0].shape, [&](const Shape& i) { return formula.reference(x[0][i]); });
                       },
                       formula.integers});
    }
  }

  const auto add_binary = [&](const BinaryFormula& formula, const Shape& a, const Shape& b, const Shape& result) {
    table.push_back({formula.name,
                     {{a, formula.low, 4}, {b, formula.low, 4}},
                     [&](const Tensors& x) { return formula.op(x[0], x[1]); },
                     [&formula, result](const Arrays& x) {
                       return generate(result, [&](const Shape& i) { return formula.reference(x[0][i], x[1][i]); });
                     },
                     formula.integers});
  };
  for (const BinaryFormula& formula : binary_formulas()) {
    add_binary(formula, {3, 37}, {3, 37}, {3, 37});
    add_binary(formula, {2, 1, 5}, {19, 1}, {2, 19, 5});
    add_binary(formula, {}, {33}, {33});
    add_binary(formula, {4, 0}, {4, 1}, {4, 0});
  }
  const BinaryFormula& difference = binary_formulas()[1];
  for (std::int64_t size = 1; size <= 33; ++size) add_binary(difference, {size}, {size}, {size});
  add_binary(difference, {2, 17, 9, 11}, {17, 1, 1}, {2, 17, 9, 11});
  add_binary(difference, {3, 70, 201}, {70, 201}, {3, 70, 201});
  add_binary(difference, {4099, 3}, {3}, {4099, 3});
  add_binary(difference, {2, 1, 3, 1, 2, 3}, {2, 1, 4, 1, 3}, {2, 2, 3, 4, 2, 3});

  table.push_back({"addcmul",
                   {{{5, 1}}, {{3, 5, 21}}, {{21}}},
                   [](const Tensors& x) { return addcmul(x[0], x[1], x[2]); },
                   [](const Arrays& x) {
                     return generate(x[1].shape, [&](const Shape& i) { return x[0][i] + x[1][i] * x[2][i]; });
                   },
                   true});
  table.push_back({"lerp",
                   {{{3, 5, 21}}, {{5, 1}}, {{21}, -1, 2}},
                   [](const Tensors& x) { return lerp(x[0], x[1], x[2]); },
                   [](const Arrays& x) {
                     return generate(x[0].shape, [&](const Shape& i) { return std::lerp(x[0][i], x[1][i], x[2][i]); });
                   }});
  table.push_back({"clamp",
                   {{{3, 37}, -4, 4}, {{3, 1}, -3, -1}, {{37}, 1, 3}},
                   [](const Tensors& x) { return clamp(x[0], x[1], x[2]); },
                   [](const Arrays& x) {
                     return generate(x[0].shape, [&](const Shape& i) { return std::clamp(x[0][i], x[1][i], x[2][i]); });
                   },
                   true});
  table.push_back(
      {"where",
       {{{3, 21}}, {{21}}, {{2, 3, 1}, 0, 2, DType::boolean}},
       [](const Tensors& x) { return masked_fill(where(x[2], x[0], x[1]), x[0] < -1, 5); },
       [](const Arrays& x) {
         return generate({2, 3, 21}, [&](const Shape& i) { return x[0][i] < -1 ? 5 : x[x[2][i] != 0 ? 0 : 1][i]; });
       },
       true});
  table.push_back({"bitwise",
                   {{{19}, -99, 99, DType::i32}, {{19}, -99, 99, DType::i32}},
                   [](const Tensors& x) { return (x[0] & x[1]) * 1000 + ((x[0] | 5) ^ x[1]); },
                   [](const Arrays& x) {
                     return generate({19}, [&](const Shape& i) {
                       const auto a = static_cast<int>(x[0][i]);
                       const auto b = static_cast<int>(x[1][i]);
                       return (a & b) * 1000 + ((a | 5) ^ b);
                     });
                   }});
  table.push_back({"prelu",
                   {{{2, 5, 3, 7}}, {{5}}},
                   [](const Tensors& x) { return prelu(x[0], x[1]); },
                   [](const Arrays& x) {
                     return generate(x[0].shape,
                                     [&](const Shape& i) { return x[0][i] * (x[0][i] > 0 ? 1 : x[1].values[i[1]]); });
                   }});
  table.push_back(
      {"numbers as operands",
       {{{3, 19}}},
       [](const Tensors& x) { return (1 - x[0]) * 0.3 / 7; },
       [](const Arrays& x) { return generate(x[0].shape, [&](const Shape& i) { return (1 - x[0][i]) * 0.3 / 7; }); }});
  table.push_back({"in place, through a view",
                   {{{6, 20}}, {{10}}},
                   [](const Tensors& x) {
                     Tensor y = x[0] * 2;
                     relu_(y.slice(1, 0, 20, 2) += x[1]);
                     return y;
                   },
                   [](const Arrays& x) {
                     return generate(x[0].shape, [&](const Shape& i) {
                       return i[1] % 2 != 0 ? 2 * x[0][i] : std::max(2 * x[0][i] + x[1][{i[1] / 2}], 0.0);
                     });
                   },
                   true});
}

}  // namespace wick::test
