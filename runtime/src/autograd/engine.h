#pragma once

#include <span>
#include <vector>

#include "node.h"

namespace wick::autograd {

struct Pass {
  std::span<const Edge> roots;
  std::span<const Tensor> root_grads;

  /// Whose gradients to return. If there are none, every leaf's goes to its `grad()`.
  std::span<const Edge> targets{};

  /// Whether the targets are the edge of the graph, which another pass continues from.
  bool stops_at_targets = false;
  bool retain_graph = false;
  bool create_graph = false;
};

/// Runs a backward pass, and returns the targets' gradients: undefined for those that it did not reach.
std::vector<Tensor> run(const Pass& pass);

}  // namespace wick::autograd
