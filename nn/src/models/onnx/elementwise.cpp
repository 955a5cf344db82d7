#include <cmath>

#include "operator.h"

namespace wick::onnx {
namespace {

using In = const Inputs&;
using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Operand&, const Operand&);

/// C's `%`, which has the sign of `a`.
Tensor truncated_remainder(const Tensor& a, const Tensor& b) {
  if (is_floating_point(a.dtype())) return remainder(abs(a), abs(b)) * sign(a);
  const Tensor floored = remainder(a, b);
  return where((floored != 0) & ((a < 0) != (b < 0)), floored - b, floored);
}

Tensor divide(In in) {
  const Tensor a = in[0];
  const Tensor b = in[1];
  return is_floating_point(a.dtype()) ? a / b : floor_divide(a - truncated_remainder(a, b), b);
}

Tensor power(In in) {
  const Tensor base = in[0];
  if (in.is_fixed(1) && in.raw(1).dim() == 0) {
    const auto exponent = in.raw(1).item<double>();
    if (exponent == 2) return square(base);
    if (exponent == 3) return square(base) * base;
  }
  const bool is_mixed = !is_floating_point(base.dtype()) && is_floating_point(in[1].dtype());
  return pow(is_mixed ? base.to(DType::f64) : base, in[1]).to(base.dtype());
}

Tensor clip(In in) {
  const auto is = [&](std::size_t i, double number) {
    return in.is_fixed(i) && in.raw(i).dim() == 0 && in.raw(i).item<double>() == number;
  };
  if (is(1, 0) && is(2, 6)) return relu6(in[0]);
  const Tensor floored = in.has(1) ? maximum(in[0], in[1]) : in[0];
  return in.has(2) ? minimum(floored, in[2]) : floored;
}

Tensor fold(In in, Binary combine) {
  Tensor result = in[0];
  for (std::size_t i = 1; i < in.size(); ++i) result = combine(result, in[i]);
  return result;
}

/// These two concern only types of 8 bits and less.
void skip_rounding_settings(Settings& settings) {
  settings.flag("saturate");
  settings.choice("round_mode", {"up", "down", "nearest"});
}

Function prepare_cast(Settings& settings) {
  skip_rounding_settings(settings);
  const std::int64_t type = settings.required("to");
  if (!dtype_for(type)) settings.refuse("to " + type_name(type));
  return [type](In in) { return in[0].to(in.converted(*dtype_for(type))); };
}

Function prepare_dropout(Settings& settings) {
  settings.integer("seed", 0);
  if (settings.opset < 12) settings.real("ratio", 0.5);
  return [has_mask = settings.outputs > 1](In in) -> Results {
    const Tensor x = in[0];
    const double ratio = in.number(2, false).as<bool>() ? in.number(1, 0.5).as<double>() : 0;
    if (ratio == 0 && !has_mask) return x;
    const Tensor scale = dropout(ones_like(x), ratio, ratio > 0);
    return std::vector{x * scale, scale != 0};
  };
}

Function prepare_hard_sigmoid(Settings& settings) {
  return [alpha = settings.real("alpha", 0.2), beta = settings.real("beta", 0.5)](In in) {
    return std::abs(alpha * 6 - 1) < 1e-6 && beta == 0.5 ? hardsigmoid(in[0]) : clamp(in[0] * alpha + beta, 0, 1);
  };
}

void add_activations(Operators& table) {
  table.add("HardSigmoid", {}, prepare_hard_sigmoid);
  table.add("Elu", {}, [](Settings& s) { return [alpha = s.real("alpha", 1)](In in) { return elu(in[0], alpha); }; });
  table.add("Celu", {},
            [](Settings& s) { return [alpha = s.real("alpha", 1)](In in) { return elu(in[0] / alpha) * alpha; }; });
  table.add("Selu", {}, [](Settings& s) {
    return [alpha = s.real("alpha", 1.6732632), gamma = s.real("gamma", 1.050701)](In in) {
      return elu(in[0], alpha) * gamma;
    };
  });
  table.add("LeakyRelu", {},
            [](Settings& s) { return [alpha = s.real("alpha", 0.01)](In in) { return leaky_relu(in[0], alpha); }; });
  table.add("Swish", {}, [](Settings& s) {
    return [alpha = s.real("alpha", 1)](In in) { return alpha == 1 ? silu(in[0]) : in[0] * sigmoid(in[0] * alpha); };
  });
  table.add("Gelu", {}, [](Settings& s) {
    return [kind = s.choice<GeluApproximation>("approximate", {"none", "tanh"})](In in) { return gelu(in[0], kind); };
  });
  table.add_plain("PRelu", {.required = 2, .weights = {1}, .since = 7}, [](In in) {
    const Tensor x = in[0];
    const Tensor slope = in[1];
    const bool is_by_channel = slope.dim() == x.dim() - 1 && slope.dim() > 0 && slope.size(0) == slope.numel();
    return is_by_channel && is_floating_point(x.dtype()) ? prelu(x, slope.flatten()) : where(x < 0, x * slope, x);
  });
}

}  // namespace

void add_elementwise_operators(Operators& table) {
  const std::initializer_list<std::pair<const char*, Unary>> unary{
      {"Abs", abs}, {"Acos", acos}, {"Asin", asin}, {"Atan", atan},
      {"BitwiseNot",           operator~},           {"Ceil", ceil},
       {"Cos", cos},           {"Cosh", cosh},       {"Erf", erf},
       {"Exp", exp},           {"Floor", floor},     {"HardSwish", hardswish},
       {"IsNaN", isnan},       {"Log", log},         {"Mish", mish},
       {"Neg", neg},           {"Not", logical_not}, {"Reciprocal", reciprocal},
       {"Relu", relu},         {"Round", round},     {"Sigmoid", sigmoid},
       {"Sign", sign},         {"Sin", sin},         {"Sinh", sinh},
       {"Softplus", softplus}, {"Sqrt", sqrt},       {"Tan", tan},
       {"Tanh", tanh}};
  for (const auto& [type, function] : unary)
    table.add_plain(type, {}, [apply = function](In in) { return apply(in[0]); });

  const std::initializer_list<std::pair<const char*, Binary>> binary{
      {"Add", add}, {"And", operator& },
                     {"BitwiseAnd", operator& },
                      {"BitwiseOr", operator| },
                       {"BitwiseXor", operator^ }, {"Equal", eq}, {"Greater", gt}, {"GreaterOrEqual", ge}, {"Less", lt},
                        {"LessOrEqual", le}, {"Mul", mul}, {"Or", operator| }, {"Sub", sub}, {"Xor", operator^ } };
  for (const auto& [type, function] : binary)
    table.add_plain(type, {2}, [apply = function](In in) { return apply(in[0], in[1]); });

  table.add_plain("Max", {1, kAnyNumber}, [](In in) { return fold(in, maximum); });
  table.add_plain("Min", {1, kAnyNumber}, [](In in) { return fold(in, minimum); });
  table.add_plain("Sum", {1, kAnyNumber}, [](In in) { return fold(in, add); });
  table.add_plain("Mean", {1, kAnyNumber}, [](In in) { return fold(in, add) / in.size(); });
  table.add_plain("Identity", {}, [](In in) { return in[0]; });
  table.add_plain("Div", {2}, divide);
  table.add_plain("Pow", {2}, power);
  table.add_plain("Clip", {1, 2}, clip);
  table.add_plain("Where", {3}, [](In in) { return where(in[0], in[1], in[2]); });
  table.add("Mod", {2}, [](Settings& s) {
    return
        [truncates = s.flag("fmod")](In in) { return truncates ? truncated_remainder(in[0], in[1]) : in[0] % in[1]; };
  });
  table.add("IsInf", {}, [](Settings& s) {
    return [below = s.flag("detect_negative", true), above = s.flag("detect_positive", true)](In in) {
      return isinf(in[0]) & where(in[0] < 0, below, above);
    };
  });
  table.add("Cast", {}, prepare_cast);
  table.add("CastLike", {.required = 2, .described = {1}}, [](Settings& s) {
    skip_rounding_settings(s);
    return [](In in) { return in[0].to(in.converted(in.raw(1).dtype())); };
  });
  table.add("Dropout", {.optional = 2, .outputs = 2, .read = {1, 2}, .since = 7}, prepare_dropout);
  add_activations(table);
}

}  // namespace wick::onnx
