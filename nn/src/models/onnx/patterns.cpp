// Puts together again what exporters take apart. Doing so before any op runs serves eager calls and training too.

#include <numbers>

#include "matcher.h"

namespace wick::onnx {
namespace {

/// The node that takes the place of a match, if its details allow.
using Rewrite = std::optional<Node> (*)(const Matcher&, std::int64_t opset);

struct Rule {
  Pattern pattern;
  Rewrite rewrite;
};

Pattern times(const Pattern& a, const Pattern& b) { return made_by("Mul", {a, b}); }
Pattern plus(const Pattern& a, const Pattern& b) { return made_by("Add", {a, b}); }
Pattern over(const Pattern& a, double b) { return one_of({made_by("Div", {a, b}), times(a, 1 / b)}); }

/// `x * (curve + 1) / 2`, grouped in any way.
Pattern gated(const Pattern& curve) {
  const Pattern gate = plus(curve, 1.0);
  return one_of({over(times("x", gate), 2), times(over("x", 2), gate), times("x", over(gate, 2))});
}

Pattern tanh_curve() {
  const Pattern cube = one_of({made_by("Pow", {"x", 3.0}), times(times("x", "x"), "x")});
  return made_by("Tanh", {times(plus("x", times(cube, 0.044715)), std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
}

Pattern standardized() {
  const Pattern centered = made_by("Sub", {"x", made_by("ReduceMean", {"x"}).as("mean")});
  const Pattern squares = one_of({made_by("Pow", {centered, 2.0}), times(centered, centered)});
  return made_by("Div",
                 {centered, made_by("Sqrt", {plus(made_by("ReduceMean", {squares}).as("variance"), fixed("eps"))})});
}

Pattern attention() {
  const auto scaled = [](const char* name, const char* factor) { return one_of({times(name, fixed(factor)), name}); };
  const Pattern product = made_by("MatMul", {scaled("q", "q factor"), scaled("k", "k factor")}).as("product");
  const Pattern scores =
      one_of({times(product, fixed("factor")), made_by("Div", {product, fixed("divisor")}), product});
  const Pattern weights = made_by("Softmax", {one_of({plus(scores, "mask"), scores})}).as("weights");
  const Pattern guarded = made_by("Where", {made_by("IsNaN", {weights}).as("guard"), fixed("filler"), weights});
  return made_by("MatMul", {one_of({guarded, weights}), "v"});
}

/// The one axis of a ReduceMean that keeps it.
std::optional<std::int64_t> only_axis(const Matcher& match, std::string_view name, std::int64_t opset) {
  const Node& mean = match.maker(name);
  Settings settings(mean, opset);
  Integers axes = settings.integers("axes");
  const Tensor listed = mean.inputs.size() > 1 ? match.initializer(mean.inputs[1]) : Tensor();
  if (listed.defined() && listed.dtype() == DType::i64) axes = listed.to_vector<std::int64_t>();
  return axes.size() == 1 && settings.flag("keepdims", true) ? std::optional(axes[0]) : std::nullopt;
}

std::optional<Node> as_norm(const Matcher& match, std::int64_t opset) {
  const std::optional<std::int64_t> axis = only_axis(match, "mean", opset);
  const std::optional<double> eps = match.number(match["eps"]);
  if (!axis || axis != only_axis(match, "variance", opset) || !eps) return std::nullopt;
  return Node{kNormalize, {match["x"]}, {}, {{"axis", *axis}, {"epsilon", *eps}}};
}

/// Gives a norm its weight, or after that its bias.
template <std::size_t Position>
std::optional<Node> into_norm(const Matcher& match, std::int64_t /*opset*/) {
  Node norm = match.maker("norm");
  if (match.uses("norm") != 1 || norm.inputs.size() != Position || !match.initializer(match["values"]).defined())
    return std::nullopt;
  norm.inputs.push_back(match["values"]);
  return norm;
}

std::optional<Node> as_linear(const Matcher& match, std::int64_t /*opset*/) {
  const Tensor weight = match.initializer(match["weight"]);
  const Tensor bias = match.initializer(match["bias"]);
  if (match.uses("product") != 1 || !weight.defined() || !bias.defined() || !is_floating_point(weight.dtype()) ||
      weight.dim() != 2 || bias.shape() != Shape{weight.size(1)})
    return std::nullopt;
  return Node{kLinear, {match["x"], match["weight"], match["bias"]}, {}, {}, match.maker("product").name};
}

std::optional<Node> as_attention(const Matcher& match, std::int64_t opset) {
  const std::int64_t guards = match["guard"].empty() ? 0 : 1;
  if (match.uses("product") != 1 || match.uses("weights") != 1 + guards) return std::nullopt;
  const Tensor filler = match.initializer(match["filler"]);
  if (guards != 0 && !(filler.defined() && filler.dim() <= 1 && filler.numel() == 1 && filler.item<double>() == 0))
    return std::nullopt;
  Node node{kAttend, {}, {}, {{"guards", guards}}};
  node.attributes["axis"] = Settings(match.maker("weights"), opset).integer("axis", opset < 13 ? 1 : -1);
  for (const char* name : {"q", "k", "v", "mask", "q factor", "k factor", "factor", "divisor"})
    node.inputs.push_back(match[name]);
  return node;
}

std::optional<Node> as_hardswish(const Matcher& match, std::int64_t opset) {
  Settings gate(match.maker("gate"), opset);
  if (std::abs(gate.real("alpha", 0.2) * 6 - 1) > 1e-6 || gate.real("beta", 0.5) != 0.5) return std::nullopt;
  return Node{"HardSwish", {match["x"]}, {}};
}

std::vector<Rule> rules() {
  using Result = std::optional<Node>;
  using Match = const Matcher&;
  return {
      {times("x", made_by("Sigmoid", {"x"})),
       [](Match m, std::int64_t) -> Result {
         return Node{"Swish", {m["x"]}, {}};
       }},
      {times("x", made_by("Tanh", {made_by("Softplus", {"x"})})),
       [](Match m, std::int64_t) -> Result {
         return Node{"Mish", {m["x"]}, {}};
       }},
      {times("x", made_by("HardSigmoid", {"x"}).as("gate")), as_hardswish},
      {gated(made_by("Erf", {over("x", std::numbers::sqrt2)})),
       [](Match m, std::int64_t) -> Result {
         return Node{"Gelu", {m["x"]}, {}};
       }},
      {gated(tanh_curve()),
       [](Match m, std::int64_t) -> Result {
         return Node{"Gelu", {m["x"]}, {}, {{"approximate", "tanh"}}};
       }},
      {standardized(), as_norm},
      {times(made_by(kNormalize, {}).as("norm"), "values"), into_norm<1>},
      {plus(made_by(kNormalize, {}).as("norm"), "values"), into_norm<2>},
      {plus(made_by("MatMul", {"x", "weight"}).as("product"), "bias"), as_linear},
      {attention(), as_attention},
  };
}

}  // namespace

std::vector<Node> recognise_patterns(const Model& model, const Names& fixed) {
  static const std::vector<Rule>& all = *new std::vector(rules());
  std::vector<Node> nodes = model.nodes;
  Matcher match(model, nodes, fixed);
  for (Node& node : nodes) {
    for (const Rule& rule : all) {
      std::optional<Node> whole =
          match.matches(rule.pattern, node.outputs[0]) ? rule.rewrite(match, model.opset) : std::nullopt;
      if (!whole) continue;
      whole->outputs = node.outputs;
      if (whole->name.empty()) whole->name = node.name;
      node = std::move(*whole);
    }
  }
  return nodes;
}

}  // namespace wick::onnx
