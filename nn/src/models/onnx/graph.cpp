#include "graph.h"

#include <fmt/format.h>
#include <wick/nn/models/onnx.h>

#include <queue>

namespace wick::onnx {
namespace {

constexpr std::size_t kMostListedProblems = 200;

/// Undefined unless it is a Constant of a kind that Wick has.
Tensor constant_of(const Node& node) {
  if (node.type != "Constant" || node.attributes.size() != 1 || node.outputs.size() != 1 || !node.inputs.empty())
    return {};
  const Attribute& value = node.attributes.begin()->second;
  const DefaultDevice on_cpu(Device::cpu());
  if (const auto* const integer = std::get_if<std::int64_t>(&value)) return full({}, *integer);
  if (const auto* const real = std::get_if<double>(&value)) return full({}, *real);
  if (const auto* const integers = std::get_if<Integers>(&value)) return tensor(*integers);
  if (const auto* const reals = std::get_if<std::vector<double>>(&value)) return tensor(*reals, DType::f32);
  return std::holds_alternative<Tensor>(value) ? std::get<Tensor>(value) : Tensor();
}

std::vector<std::string> problems_of(const Node& node, std::int64_t opset) {
  const auto found = operators().find(node.type);
  if (found == operators().end())
    return {node.type == "Constant" ? "Constant of strings, or sparse" : node.type.substr(0, 100)};
  const Signature& signature = found->second.signature;
  Settings settings(node, opset);
  const std::size_t needed = signature.optional == kAnyNumber ? node.inputs.size() : signature.required;
  if (node.inputs.size() < signature.required || node.inputs.size() - signature.required > signature.optional ||
      std::any_of(node.inputs.begin(), node.inputs.begin() + needed, std::mem_fn(&std::string::empty)))
    settings.refuse(fmt::format("with these {} inputs", node.inputs.size()));
  if (node.outputs.empty() || node.outputs.size() > signature.outputs)
    settings.refuse(fmt::format("with {} outputs", node.outputs.size()));
  if (opset < signature.since) settings.refuse(fmt::format("of opset {}", opset));
  found->second.prepare(settings);
  return settings.problems();
}

/// Exporters keep a parameter's dotted name, and number what they have computed ahead, such as anchors and masks.
bool has_given_name(std::string_view name) {
  if (name.starts_with('/') || name.find("::") != std::string_view::npos) return false;
  const std::size_t stem = name.find_last_not_of("0123456789") + 1;
  return name.find('.') != std::string_view::npos || (stem == name.size() && stem > 0);
}

bool only_rearranges(const Node& node) {
  constexpr std::array types{"Identity", "Cast", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Slice", "Split"};
  return std::find(types.begin(), types.end(), node.type) != types.end();
}

}  // namespace

void absorb_constants(Model& model) {
  std::erase_if(model.nodes, [&](const Node& node) {
    const Tensor value = constant_of(node);
    if (!value.defined()) return false;
    check(!model.initializers.contains(node.outputs[0]), "damaged: '{:.200}' is made twice", node.outputs[0]);
    model.initializers.set(node.outputs[0], value);
    return true;
  });
}

void sort_nodes(std::vector<Node>& nodes) {
  std::unordered_map<std::string_view, std::size_t> makers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) makers.emplace(name, i);
  }
  makers.erase("");
  std::vector<std::vector<std::size_t>> users(nodes.size());
  std::vector<std::size_t> awaited(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;  // keeps a right order as it is
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].inputs) {
      if (const auto maker = makers.find(name); maker != makers.end()) {
        users[maker->second].push_back(i);
        ++awaited[i];
      }
    }
    if (awaited[i] == 0) ready.push(i);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[next]));
    for (const std::size_t user : users[next]) {
      if (--awaited[user] == 0) ready.push(user);
    }
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (awaited[i] > 0) sorted.push_back(std::move(nodes[i]));
  }
  nodes = std::move(sorted);
}

void validate(const Model& model) {
  check(model.opset <= nn::OnnxModel::kNewestOpset,
        "it has opset {}, but Wick knows those up to {}; export it with one of those", model.opset,
        nn::OnnxModel::kNewestOpset);
  std::set<std::string> problems(model.unsupported.begin(), model.unsupported.end());
  for (const Node& node : model.nodes) {
    for (std::string& problem : problems_of(node, model.opset)) problems.insert(std::move(problem));
  }
  while (problems.size() > kMostListedProblems) problems.erase(std::prev(problems.end()));
  check(problems.empty(), "Wick cannot run these: {}{}", fmt::format("{}", fmt::join(problems, "; ")),
        model.opset < 11 ? "; export it with opset 11 or later" : "");

  Names known;
  const auto define = [&](const std::string& name) {
    check(known.insert(name).second, "damaged: '{:.200}' is made twice", name);
  };
  const auto use = [&](const std::string& name) {
    check(known.contains(name), "damaged: '{:.200}' is used before anything has made it", name);
  };
  for (const std::string& name : model.outputs) check(!name.empty(), "damaged: an output has no name");
  define("");
  for (const Input& input : model.inputs) define(input.name);
  for (const auto& [name, tensor] : model.initializers) define(name);
  for (const Node& node : model.nodes) {
    std::for_each(node.inputs.begin(), node.inputs.end(), use);
    for (const std::string& name : node.outputs) {
      if (!name.empty()) define(name);
    }
  }
  check(!model.outputs.empty(), "the graph has no outputs");
  std::for_each(model.outputs.begin(), model.outputs.end(), use);
}

std::unordered_map<std::string, nn::Role> find_weights(const Model& model) {
  // Backwards, each use tells something of what it is made from.
  Names read;
  Names weighing;
  Names statistics;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    const Signature& signature = operators().at(node->type).signature;
    const auto feeds = [&](const Names& names) {
      return std::any_of(node->outputs.begin(), node->outputs.end(),
                         [&](const std::string& name) { return !name.empty() && names.contains(name); });
    };
    const bool is_read = feeds(read);
    const bool passes_weight = only_rearranges(*node) && feeds(weighing);
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const std::string& name = node->inputs[i];
      if (signature.read.contains(i) || (is_read && !signature.described.contains(i))) read.insert(name);
      if (signature.weights.contains(i) || (i == 0 && passes_weight)) weighing.insert(name);
      if ((node->type == "BatchNormalization" && i >= 3) || (node->type == "Identity" && feeds(statistics)))
        statistics.insert(name);
    }
  }
  std::unordered_map<std::string, nn::Role> weights;
  for (const auto& [name, tensor] : model.initializers) {
    if (!is_floating_point(tensor.dtype()) || tensor.dim() == 0 || tensor.numel() == 0) continue;
    if (statistics.contains(name)) {
      weights[name] = nn::Role::buffer;
    } else if (weighing.contains(name) || (has_given_name(name) && !read.contains(name))) {
      weights[name] = nn::Role::parameter;
    }
  }
  return weights;
}

Names find_fixed_values(const Model& model, const std::unordered_map<std::string, nn::Role>& weights) {
  Names fixed{""};
  for (const auto& [name, tensor] : model.initializers) {
    if (!weights.contains(name)) fixed.insert(name);
  }
  for (const Node& node : model.nodes) {
    const Signature& signature = operators().at(node.type).signature;
    bool is_fixed = true;
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      is_fixed =
          is_fixed && (signature.read.contains(i) || signature.described.contains(i) || fixed.contains(node.inputs[i]));
    if (is_fixed) fixed.insert(node.outputs.begin(), node.outputs.end());
  }
  fixed.erase("");
  return fixed;
}

void remove_dead_nodes(std::vector<Node>& nodes, const std::vector<std::string>& outputs) {
  Names needed(outputs.begin(), outputs.end());
  const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    // A Split's outputs tell it how to divide. Other operators save work on optional ones.
    while (node->type != "Split" && node->outputs.size() > 1 && !is_needed(node->outputs.back()))
      node->outputs.pop_back();
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_needed)) node->outputs.clear();
    if (!node->outputs.empty()) needed.insert(node->inputs.begin(), node->inputs.end());
  }
  std::erase_if(nodes, [](const Node& node) { return node.outputs.empty(); });
}

}  // namespace wick::onnx
