#pragma once

#include <cmath>

#include "graph.h"

namespace wick::onnx {

/// Describes a value by how it is made.
struct Pattern {
  enum class Kind { any, fixed, number, node, choice };

  /// Any value. Where a name comes again, the value must be the same.
  Pattern(const char* name) : name(name) {}
  /// A constant scalar, up to the rounding of the file's type.
  Pattern(double number) : kind(Kind::number), number(number) {}
  Pattern(Kind kind, const char* type, std::vector<Pattern> parts) : kind(kind), type(type), parts(std::move(parts)) {}

  Pattern as(const char* own) const {
    Pattern named = *this;
    named.name = own;
    return named;
  }

  Kind kind = Kind::any;
  std::string_view name;
  std::string_view type;
  double number = 0;
  std::vector<Pattern> parts;
};

/// The first output of a node whose inputs start with these. Those of Add and Mul may come in either order.
inline Pattern made_by(const char* type, std::vector<Pattern> inputs) {
  return {Pattern::Kind::node, type, std::move(inputs)};
}
inline Pattern one_of(std::vector<Pattern> choices) { return {Pattern::Kind::choice, "", std::move(choices)}; }
inline Pattern fixed(const char* name) { return Pattern(Pattern::Kind::fixed, "", {}).as(name); }

class Matcher {
 public:
  Matcher(const Model& model, const std::vector<Node>& nodes, const Names& fixed) : model_(model), fixed_(fixed) {
    for (const std::string& name : model.outputs) ++uses_[name];
    for (const Node& node : nodes) {
      makers_[node.outputs[0]] = &node;
      for (const std::string& name : node.inputs) ++uses_[name];
    }
  }

  bool matches(const Pattern& pattern, const std::string& value) {
    found_.clear();
    return match(pattern, value, [] { return true; });
  }

  /// Of the last match; "" if that took a choice without this name.
  std::string operator[](std::string_view name) const {
    const auto found =
        std::find_if(found_.begin(), found_.end(), [&](const auto& entry) { return entry.first == name; });
    return found == found_.end() ? "" : found->second;
  }

  const Node& maker(std::string_view name) const { return *makers_.at((*this)[name]); }
  int uses(std::string_view name) const { return uses_.at((*this)[name]); }

  /// Undefined unless the value is an initializer, perhaps under another name.
  Tensor initializer(std::string value) const {
    const auto maker = makers_.find(value);
    if (maker != makers_.end() && maker->second->type == "Identity") value = maker->second->inputs[0];
    return model_.initializers.contains(value) ? model_.initializers.at(value) : Tensor();
  }

  std::optional<double> number(const std::string& value) const {
    const Tensor constant = initializer(value);
    if (!constant.defined() || constant.dim() != 0 || !is_floating_point(constant.dtype())) return std::nullopt;
    return constant.item<double>();
  }

 private:
  using Rest = std::function<bool()>;

  /// Whether the value fits in some way under which the `rest` of the whole pattern fits too.
  bool match(const Pattern& pattern, const std::string& value, const Rest& rest) {
    const std::size_t before = found_.size();
    if (!pattern.name.empty()) {
      if (const std::string earlier = (*this)[pattern.name]; !earlier.empty()) return earlier == value && rest();
      found_.emplace_back(pattern.name, value);
    }
    if (!value.empty() && match_kind(pattern, value, rest)) return true;
    found_.resize(before);
    return false;
  }

  bool match_kind(const Pattern& pattern, const std::string& value, const Rest& rest) {
    switch (pattern.kind) {
      case Pattern::Kind::any:
        return rest();
      case Pattern::Kind::fixed:
        return fixed_.contains(value) && rest();
      case Pattern::Kind::choice:
        return std::any_of(pattern.parts.begin(), pattern.parts.end(),
                           [&](const Pattern& one) { return match(one, value, rest); });
      case Pattern::Kind::number: {
        const std::optional<double> own = number(value);
        const double tolerance = own && size_of(initializer(value).dtype()) == 2 ? 5e-4 : 1e-6;
        return own && std::abs(*own - pattern.number) <= tolerance * std::abs(pattern.number) && rest();
      }
      case Pattern::Kind::node:
        break;
    }
    const auto maker = makers_.find(value);
    if (maker == makers_.end() || maker->second->type != pattern.type) return false;
    const std::vector<std::string>& inputs = maker->second->inputs;
    if (inputs.size() < pattern.parts.size()) return false;
    return match_inputs(pattern, inputs, 0, rest) ||
           ((pattern.type == "Add" || pattern.type == "Mul") && match_inputs(pattern, {inputs[1], inputs[0]}, 0, rest));
  }

  bool match_inputs(const Pattern& pattern, const std::vector<std::string>& inputs, std::size_t i, const Rest& rest) {
    if (i == pattern.parts.size()) return rest();
    return match(pattern.parts[i], inputs[i], [&] { return match_inputs(pattern, inputs, i + 1, rest); });
  }

  const Model& model_;
  const Names& fixed_;
  std::unordered_map<std::string, const Node*> makers_;
  std::unordered_map<std::string, int> uses_;
  std::vector<std::pair<std::string_view, std::string>> found_;
};

}  // namespace wick::onnx
