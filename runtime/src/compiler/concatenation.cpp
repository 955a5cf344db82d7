// Removes the copies that concatenations are made of, by moving each part's buffer into the whole.

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "../ops/copy.h"
#include "passes.h"

namespace wick::compiler {
namespace {

/// The offsets that a view reaches, modulo `period`, as a closed range; none if they wrap around. 0 is no period.
std::optional<std::pair<std::int64_t, std::int64_t>> footprint(const Value& view, std::int64_t period) {
  const std::int64_t first = period == 0 ? view.offset : view.offset % period;
  std::int64_t last = first;
  for (std::size_t d = 0; d < view.spec.shape.size(); ++d)
    last += (view.spec.shape[d] - 1) * (period == 0 ? view.spec.strides[d] : view.spec.strides[d] % period);
  return period == 0 || last < period ? std::optional(std::pair(first, last)) : std::nullopt;
}

/// May be false of views that interleave in an unusual way.
bool are_disjoint(const Value& a, const Value& b) {
  const auto are_apart = [&](std::int64_t period) {
    const auto first = footprint(a, period);
    const auto second = footprint(b, period);
    return first && second && (first->second < second->first || second->second < first->first);
  };
  return a.spec.dtype == b.spec.dtype &&
         (are_apart(0) || std::any_of(a.spec.strides.begin(), a.spec.strides.end(), are_apart));
}

/// Where each element of a buffer goes, when all of it is copied to a view of another.
class Relocation {
 public:
  /// None if the copy reorders the elements: producers and readers would then meet a layout that they did not choose.
  static std::optional<Relocation> of(const Value& from, const Value& to) {
    Relocation result(to);
    const Shape order = from.spec.dim_order();
    for (std::size_t i = order.size(); i-- > 0;) {
      const Axis axis{from.spec.shape[order[i]], from.spec.strides[order[i]], to.spec.strides[order[i]]};
      if (axis.size == 1) continue;
      const std::int64_t filled = result.axes_.empty() ? 1 : result.axes_.back().size * result.axes_.back().to;
      if (result.axes_.empty() ? axis.to != 1 : axis.to < filled) return std::nullopt;
      if (axis.to == filled && !result.axes_.empty()) {
        result.axes_.back().size *= axis.size;
      } else {
        result.axes_.push_back(axis);
      }
    }
    return result;
  }

  /// None if a dimension of the view runs across a gap.
  std::optional<Value> apply(Value view) const {
    if (view.spec.dtype != target_.spec.dtype || view.spec.numel() == 0) return std::nullopt;
    Shape reach = Shape::filled(axes_.size(), 0);
    const auto moved = [&](std::int64_t distance, std::int64_t times) {
      std::int64_t result = 0;
      for (std::size_t k = 0; k < axes_.size(); ++k) {
        const std::int64_t steps = distance / axes_[k].from % axes_[k].size;
        reach[k] += steps * times;
        result += steps * axes_[k].to;
      }
      return result;
    };
    view.buffer = target_.buffer;
    view.offset = target_.offset + moved(view.offset, 1);
    for (std::size_t d = 0; d < view.spec.shape.size(); ++d) {
      if (view.spec.shape[d] > 1) view.spec.strides[d] = moved(view.spec.strides[d], view.spec.shape[d] - 1);
    }
    for (std::size_t k = 0; k < axes_.size(); ++k) {
      if (reach[k] >= axes_[k].size) return std::nullopt;
    }
    return view;
  }

 private:
  /// A run of elements that is evenly spaced in both, with its stride in each.
  struct Axis {
    std::int64_t size = 1;
    std::int64_t from = 1;
    std::int64_t to = 1;
  };

  explicit Relocation(const Value& target) : target_(target) {}

  Value target_;
  FixedVector<Axis, kMaxRank> axes_;  ///< innermost first
};

bool is_plain_copy(const Node& node) {
  return node.op == &kCopy && node.epilogue.empty() && node.inputs[0].spec.shape == node.outputs[0].spec.shape &&
         node.inputs[0].spec.dtype == node.outputs[0].spec.dtype &&
         node.inputs[0].spec.device == node.outputs[0].spec.device;
}

/// Makes one copy of two that move neighbouring parts of a buffer to neighbouring places, as a split and a
/// concatenation do.
bool absorb(const Node& earlier, Node& later) {
  const std::array first{earlier.inputs[0], earlier.outputs[0]};
  const std::array<Value*, 2> second{later.inputs.data(), later.outputs.data()};
  for (std::size_t dim = 0; dim < first[0].spec.shape.size(); ++dim) {
    const auto continues = [&](std::size_t side) {
      TensorSpec spec = first[side].spec;
      const std::int64_t end = first[side].offset + spec.shape[dim] * spec.strides[dim];
      if (spec.shape.size() == second[side]->spec.shape.size()) spec.shape[dim] = second[side]->spec.shape[dim];
      return first[side].buffer == second[side]->buffer && second[side]->offset == end && second[side]->spec == spec;
    };
    if (!continues(0) || !continues(1)) continue;
    for (std::size_t side = 0; side < 2; ++side) {
      second[side]->offset = first[side].offset;
      second[side]->spec.shape[dim] += first[side].spec.shape[dim];
    }
    later.attributes = second[1]->spec;
    return true;
  }
  return false;
}

/// Has `later` take the parts that it starts with from `earlier`, in one copy, if they are all of that one's parts.
void extend(std::span<const Node> earlier, std::span<Node> later) {
  if (earlier.empty() || earlier.size() > later.size()) return;
  Node joined;
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    if (!earlier[i].inputs[0].same_view(later[i].inputs[0])) return;
    Node part = later[i];
    part.inputs[0] = earlier[i].outputs[0];
    if (i > 0 && !absorb(joined, part)) return;
    joined = std::move(part);
  }
  for (Node& part : later.first(earlier.size())) part.op = nullptr;
  later[earlier.size() - 1] = std::move(joined);
}

/// A dense block joins all its maps so far for each layer. Built on each other, those joins can share one buffer.
void extend_earlier_joins(Graph& graph) {
  const std::vector<Uses> uses = count_uses(graph);
  std::unordered_map<int, std::vector<Node>> latest_joins;  // by the buffer of the first part, as they were traced
  for (std::size_t first = 0; first < graph.nodes.size();) {
    const int whole = graph.nodes[first].outputs[0].buffer;
    std::size_t end = first;
    while (end < graph.nodes.size() && is_plain_copy(graph.nodes[end]) && graph.nodes[end].outputs[0].buffer == whole)
      ++end;
    const std::span<Node> copies = std::span(graph.nodes).subspan(first, end - first);
    if (copies.size() >= 2 && std::ssize(copies) == uses[whole].writers) {
      extend(std::exchange(latest_joins[copies[0].inputs[0].buffer], {copies.begin(), copies.end()}), copies);
    }
    first = std::max(end, first + 1);
  }
  graph.erase_dropped_nodes();
}

class Merger {
 public:
  explicit Merger(Graph& graph) : graph_(graph), users_(graph.buffers.size()) {
    for (Node& node : graph.nodes) {
      for (Value& input : node.inputs) {
        if (input.defined()) users_[input.buffer].readers.push_back(&input);
      }
      for (Value& output : node.outputs) users_[output.buffer].writers.push_back(&output);
    }
  }

  void try_to_remove(Node& copy) {
    const Value from = copy.inputs[0];
    const Value to = copy.outputs[0];
    const std::optional<Relocation> relocation = can_move(copy) ? Relocation::of(from, to) : std::nullopt;
    if (!relocation) return;
    Users& part = users_[from.buffer];
    Users& whole = users_[to.buffer];
    for (const auto* views : {&part.readers, &part.writers}) {
      if (!std::all_of(views->begin(), views->end(),
                       [&](const Value* view) { return relocation->apply(*view).has_value(); }))
        return;
    }
    std::erase(part.readers, copy.inputs.data());
    std::erase(whole.writers, copy.outputs.data());
    copy.op = nullptr;
    for (const auto role : {&Users::readers, &Users::writers}) {
      for (Value* const view : std::exchange(part.*role, {})) {
        *view = relocation->apply(*view).value();
        (whole.*role).push_back(view);
      }
    }
  }

 private:
  struct Users {
    std::vector<Value*> readers;
    std::vector<Value*> writers;
  };
  /// Each part is checked against all others.
  static constexpr std::size_t kMostParts = 256;

  bool can_move(const Node& copy) const {
    const Value& from = copy.inputs[0];
    const Value& to = copy.outputs[0];
    const std::vector<Value*>& rivals = users_[to.buffer].writers;
    // A GPU's libraries would copy an input with gaps for themselves, and its recordings cannot hold a caller's output.
    const bool suits_readers = users_[from.buffer].readers.size() == 1 || from.spec.device.is_cpu();
    return from.buffer != to.buffer && graph_.buffers[from.buffer].kind == Buffer::Kind::temporary &&
           graph_.fills_buffer(from) && suits_readers && rivals.size() <= kMostParts &&
           std::all_of(rivals.begin(), rivals.end(),
                       [&](const Value* other) { return other == &to || are_disjoint(to, *other); });
  }

  Graph& graph_;
  std::vector<Users> users_;
};

}  // namespace

void join_in_place(Graph& graph) {
  extend_earlier_joins(graph);
  for (std::size_t i = 1; i < graph.nodes.size(); ++i) {
    Node& earlier = graph.nodes[i - 1];
    if (is_plain_copy(earlier) && is_plain_copy(graph.nodes[i]) && absorb(earlier, graph.nodes[i]))
      earlier.op = nullptr;
  }
  graph.erase_dropped_nodes();
  Merger merger(graph);
  for (Node& node : graph.nodes) {
    if (is_plain_copy(node)) merger.try_to_remove(node);
  }
  graph.erase_dropped_nodes();
  for (Node& node : graph.nodes) {
    if (node.op == &kCopy) node.attributes = node.outputs[0].spec;
  }
}

}  // namespace wick::compiler
