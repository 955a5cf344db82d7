// A feature pyramid repeats each pixel of a small map, joins it to a large one, and mixes their channels. Mixing the
// small map first does that part of the work once for each of its own pixels, and needs no concatenation.

#include <wick/ops/convolution.h>

#include <algorithm>
#include <optional>

#include "../ops/copy.h"
#include "../ops/fused.h"
#include "passes.h"

namespace wick::compiler {
namespace {

bool mixes_channels(const Node& node) {
  if (node.op == nullptr || node.op->name != "conv2d") return false;
  const auto& options = std::any_cast<const Conv2dOptions&>(node.attributes);
  const TensorSpec& weight = node.inputs[1].spec;
  // 16-bit partial sums would lose digits, and a GPU gains nothing from two more launches.
  return weight.shape[2] * weight.shape[3] == 1 && options.groups == 1 && options.stride == Size2(1) &&
         options.padding == Size2(0) && weight.dtype == DType::f32 && weight.device.is_cpu();
}

Value channels_of(Value value, std::int64_t first, std::int64_t count) {
  value.offset += first * value.spec.strides[1];
  value.spec.shape[1] = count;
  return value;
}

/// An NCHW map as [N, H, repeats, W, repeats, C].
Value repeated(Value map, Size2 repeats) {
  const Shape shape = map.spec.shape;
  const Shape strides = map.spec.strides;
  map.spec.shape = {shape[0], shape[2], repeats.h, shape[3], repeats.w, shape[1]};
  map.spec.strides = {strides[0], strides[2], 0, strides[3], 0, strides[1]};
  return map;
}

class Reorderer {
 public:
  explicit Reorderer(Graph& graph) : graph_(graph), uses_(count_uses(graph)), writers_(graph.buffers.size()) {
    for (Node& node : graph.nodes) writers_[node.outputs[0].buffer].push_back(&node);
  }

  /// Returns the nodes that must then come just before `mixing`.
  std::vector<Node> try_to_reorder(Node& mixing) {
    const Value joined = mixing.inputs[0];
    if (!is_made_by_copies(joined, 2)) return {};
    for (const std::size_t side : {0, 1}) {
      Node& enlarged = *writers_[joined.buffer][side];
      Node& other = *writers_[joined.buffer][1 - side];
      const std::optional<std::int64_t> first = first_channel(enlarged.outputs[0], joined);
      const std::optional<std::int64_t> other_first = first_channel(other.outputs[0], joined);
      const Value large = enlarged.inputs[0];
      if (!first || !other_first || large.spec.shape[1] + other.inputs[0].spec.shape[1] != joined.spec.shape[1] ||
          std::min(*first, *other_first) != 0 || *first == *other_first || !is_repetition(large))
        continue;
      Node& repeating = *writers_[large.buffer][0];
      std::vector<Node> before = split(mixing, repeating.inputs[0], *first);
      mixing.inputs[0] = other.inputs[0];
      mixing.inputs[1] = channels_of(mixing.inputs[1], *other_first, other.inputs[0].spec.shape[1]);
      repeating.op = enlarged.op = other.op = nullptr;
      return before;
    }
    return {};
  }

 private:
  /// And read just once.
  bool is_made_by_copies(const Value& value, int count) const {
    const std::vector<Node*>& writers = writers_[value.buffer];
    const auto is_copy = [&](const Node* node) {
      return node->op == &kCopy && node->epilogue.empty() &&
             node->inputs[0].spec.shape == node->outputs[0].spec.shape &&
             node->inputs[0].spec.dtype == value.spec.dtype && node->outputs[0].spec.dtype == value.spec.dtype &&
             node->inputs[0].spec.device == value.spec.device;
    };
    return graph_.buffers[value.buffer].kind == Buffer::Kind::temporary && graph_.fills_buffer(value) &&
           uses_[value.buffer].reads == 1 && uses_[value.buffer].writers == count && std::ssize(writers) == count &&
           std::all_of(writers.begin(), writers.end(), is_copy);
  }

  /// None unless `part` is some of the channels of `whole`.
  static std::optional<std::int64_t> first_channel(const Value& part, const Value& whole) {
    if (part.spec.shape.size() != 4 || whole.spec.shape[1] < 2) return std::nullopt;
    const std::int64_t first = (part.offset - whole.offset) / whole.spec.strides[1];
    return part.same_view(channels_of(whole, first, part.spec.shape[1])) ? std::optional(first) : std::nullopt;
  }

  bool is_repetition(const Value& large) const {
    if (!is_made_by_copies(large, 1)) return false;
    const Node& copy = *writers_[large.buffer][0];
    const TensorSpec& from = copy.inputs[0].spec;
    return from.shape.size() == 6 && from.strides[2] == 0 && from.strides[4] == 0 &&
           copy.outputs[0].spec.is_contiguous() &&
           large.spec.same_layout(TensorSpec::channels_last(
               {from.shape[0], from.shape[5], from.shape[1] * from.shape[2], from.shape[3] * from.shape[4]}, from.dtype,
               from.device));
  }

  Value new_map(const Shape& shape) {
    const TensorSpec spec = TensorSpec::channels_last(shape, DType::f32, Device::cpu());
    graph_.buffers.push_back({.device = spec.device, .bytes = spec.extent_bytes()});
    return {static_cast<int>(graph_.buffers.size()) - 1, spec};
  }

  /// Has `mixing` add the share of the repeated channels, which start at `first`, and returns the nodes that make it.
  std::vector<Node> split(Node& mixing, const Value& repetition, std::int64_t first) {
    const Shape& sizes = repetition.spec.shape;
    const Shape& strides = repetition.spec.strides;
    const Shape result = mixing.outputs[0].spec.shape;
    Value small = repetition;
    small.spec.shape = {sizes[0], sizes[5], sizes[1], sizes[3]};
    small.spec.strides = {strides[0], strides[5], strides[1], strides[3]};
    Node early{
        .op = mixing.op,
        .attributes = mixing.attributes,
        .inputs = {small, channels_of(mixing.inputs[1], first, sizes[5]), {}},
        .outputs = {new_map({sizes[0], result[1], sizes[1], sizes[3]})},
        .flops = mixing.flops * static_cast<double>(sizes[5]) / static_cast<double>(mixing.inputs[0].spec.shape[1]),
        .scope = mixing.scope};
    mixing.flops -= early.flops;

    // Kernels add a residual after a batch norm's factors, so both shares get those.
    const std::optional<Value> factors = leading_factors(mixing);
    if (factors) insert_step(early, 0, kMul, *factors);
    const Value share = new_map(result);
    insert_step(mixing, factors ? 1 : 0, kAdd, share);

    const Value from = repeated(early.outputs[0], {sizes[2], sizes[4]});
    const TensorSpec to = TensorSpec::contiguous(from.spec.shape, DType::f32, Device::cpu());
    return {early,
            {.op = &kCopy, .attributes = to, .inputs = {from}, .outputs = {{share.buffer, to}}, .scope = mixing.scope}};
  }

  /// Those of a first step `shift + result * factors` that treats all pixels alike.
  static std::optional<Value> leading_factors(const Node& node) {
    if (node.epilogue.empty() || node.epilogue[0].op->name != "addcmul") return std::nullopt;
    const auto& operands = node.epilogue[0].operands;
    if (operands[0] == EpilogueStep::kResult || operands[1] != EpilogueStep::kResult ||
        operands[2] == EpilogueStep::kResult)
      return std::nullopt;
    const Value& factors = node.inputs[operands[2]];
    const Shape& shape = factors.spec.shape;
    return shape.size() >= 3 && shape[shape.size() - 3] == factors.spec.numel() ? std::optional(factors) : std::nullopt;
  }

  static void insert_step(Node& node, std::ptrdiff_t position, const Op& op, const Value& operand) {
    node.epilogue.insert(node.epilogue.begin() + position,
                         {&op, {}, {EpilogueStep::kResult, static_cast<int>(node.inputs.size())}});
    node.inputs.push_back(operand);
  }

  Graph& graph_;
  std::vector<Uses> uses_;
  std::vector<std::vector<Node*>> writers_;
};

}  // namespace

void mix_before_enlarging(Graph& graph) {
  Reorderer reorderer(graph);
  std::vector<std::vector<Node>> additions;
  for (Node& node : graph.nodes)
    additions.push_back(mixes_channels(node) ? reorderer.try_to_reorder(node) : std::vector<Node>());
  std::vector<Node> nodes;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    nodes.insert(nodes.end(), additions[i].begin(), additions[i].end());
    if (graph.nodes[i].op != nullptr) nodes.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace wick::compiler
