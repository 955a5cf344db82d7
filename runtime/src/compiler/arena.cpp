#include "arena.h"

#include <wick/allocator.h>
#include <wick/internal/arithmetic.h>

#include <algorithm>
#include <numeric>

namespace wick::compiler {
namespace {

constexpr int kUnplaced = -1;
constexpr int kAttempts = 8;

/// Memory that is in use from one step to another, both included.
struct Block {
  std::int64_t bytes;
  std::size_t first_step;
  std::size_t last_step;
  std::vector<std::size_t> contemporaries{};
};

struct Placement {
  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;
};

/// Each block in turn takes the lowest gap among its contemporaries.
Placement first_fit(const std::vector<Block>& blocks, const std::vector<std::size_t>& order) {
  Placement placement{std::vector<std::int64_t>(blocks.size(), kUnplaced)};
  std::vector<std::pair<std::int64_t, std::int64_t>> taken;
  for (const std::size_t i : order) {
    taken.clear();
    for (const std::size_t other : blocks[i].contemporaries) {
      if (placement.offsets[other] != kUnplaced) taken.emplace_back(placement.offsets[other], blocks[other].bytes);
    }
    std::sort(taken.begin(), taken.end());
    std::int64_t offset = 0;
    for (const auto& [start, bytes] : taken) {
      if (start < offset + blocks[i].bytes) offset = std::max(offset, start + bytes);
    }
    placement.offsets[i] = offset;
    placement.bytes = std::max(placement.bytes, offset + blocks[i].bytes);
  }
  return placement;
}

/// No one order suits all networks, so the block that ends highest goes first in the next attempt. The blocks come in
/// the order of their starts.
Placement place(std::vector<Block>& blocks) {
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    for (std::size_t j = i + 1; j < blocks.size() && blocks[j].first_step <= blocks[i].last_step; ++j) {
      blocks[i].contemporaries.push_back(j);
      blocks[j].contemporaries.push_back(i);
    }
  }
  std::vector<std::size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return blocks[a].bytes > blocks[b].bytes; });
  Placement best = first_fit(blocks, order);
  Placement last = best;
  for (int attempt = 1; attempt < kAttempts && !order.empty(); ++attempt) {
    const auto highest = std::find_if(order.begin(), order.end(),
                                      [&](auto i) { return last.offsets[i] + blocks[i].bytes == last.bytes; });
    std::rotate(order.begin(), highest, highest + 1);
    last = first_fit(blocks, order);
    if (last.bytes < best.bytes) best = last;
  }
  return best;
}

class ArenaPlanner {
 public:
  explicit ArenaPlanner(const Graph& graph)
      : graph_(graph), block_of_(graph.buffers.size(), kUnplaced), last_use_(graph.buffers.size(), nullptr) {
    for (const Node& node : graph.nodes) for_each_temporary(node, [&](int buffer) { last_use_[buffer] = &node; });
  }

  void add(const Node& node, const Kernel& kernel) {
    const std::size_t step = workspaces_.size();
    if (const int dying = overwritable_input(node, kernel); dying != Value::kAbsent)
      block_of_[node.outputs[0].buffer] = block_of_[dying];
    for_each_temporary(node, [&](int buffer) {
      if (block_of_[buffer] == kUnplaced) block_of_[buffer] = add_block(padded_bytes(buffer), step);
      blocks_[block_of_[buffer]].last_step = step;
    });
    workspaces_.push_back(add_block(round_up(std::max<std::int64_t>(kernel.workspace_bytes(), 1), kAlignment), step));
  }

  ArenaLayout layout() {
    const Placement placement = place(blocks_);
    ArenaLayout layout{.bytes = placement.bytes};
    for (const int block : block_of_) layout.offsets.push_back(block == kUnplaced ? 0 : placement.offsets[block]);
    for (const int block : workspaces_) layout.workspaces.push_back(placement.offsets[block]);
    return layout;
  }

 private:
  int add_block(std::int64_t bytes, std::size_t step) {
    blocks_.push_back({bytes, step, step});
    return static_cast<int>(blocks_.size()) - 1;
  }

  bool is_temporary(const Value& value) const {
    return value.defined() && graph_.buffers[value.buffer].kind == Buffer::Kind::temporary;
  }

  std::int64_t padded_bytes(int buffer) const {
    return round_up(std::max<std::int64_t>(graph_.buffers[buffer].bytes, 1), kAlignment);
  }

  template <class Visit>
  void for_each_temporary(const Node& node, const Visit& visit) const {
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const Value& value : *values) {
        if (is_temporary(value)) visit(value.buffer);
      }
    }
  }

  /// A buffer that dies at `node` and whose every use there tolerates the output on top of it.
  int overwritable_input(const Node& node, const Kernel& kernel) const {
    const Value& output = node.outputs[0];
    if (!is_temporary(output) || block_of_[output.buffer] != kUnplaced) return Value::kAbsent;
    for (const Value& candidate : node.inputs) {
      bool suits = is_temporary(candidate) && last_use_[candidate.buffer] == &node &&
                   block_of_[candidate.buffer] != kUnplaced &&
                   padded_bytes(candidate.buffer) == padded_bytes(output.buffer);
      for (std::size_t i = 0; suits && i < node.inputs.size(); ++i) {
        const Value& use = node.inputs[i];
        suits = use.buffer != candidate.buffer ||
                (use.offset == output.offset && use.spec.same_layout(output.spec) && kernel.can_overwrite(i));
      }
      if (suits) return candidate.buffer;
    }
    return Value::kAbsent;
  }

  const Graph& graph_;
  std::vector<Block> blocks_;
  std::vector<int> block_of_;    ///< by buffer
  std::vector<int> workspaces_;  ///< by step
  std::vector<const Node*> last_use_;
};

}  // namespace

ArenaLayout plan_arena(const Graph& graph, std::span<const std::unique_ptr<Kernel>> kernels) {
  ArenaPlanner planner(graph);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) planner.add(graph.nodes[i], *kernels[i]);
  return planner.layout();
}

}  // namespace wick::compiler
