#include <cmath>

#include "table.h"

namespace wick::test {
namespace {

double nan_or(double a, double b, double value) { return std::isnan(a) || std::isnan(b) ? NAN : value; }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }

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
  };
  return formulas;
}

void add_pointwise_cases(OpTable& table) {
  for (const UnaryFormula& formula : unary_formulas()) {
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{2, 5, 3, 7}}) {
      table.push_back({formula.name,
                       {{shape, formula.low, formula.high}},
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
