#pragma once

#include <wick/plan.h>

#include <string>

#include "graph.h"

namespace wick::compiler {

/// A storage from outside the trace, and the version that the trace saw.
struct Dependency {
  std::weak_ptr<Storage> storage;
  std::uint64_t version = 0;
};

struct Trace {
  Graph graph;
  std::vector<Dependency> dependencies;

  /// Why the graph does not reproduce the function; empty if it does.
  std::string obstacle;
};

/// Runs `function` on placeholders like `example` and records what depends on them. Whatever does not is computed on
/// the spot and becomes a constant, which is what folds a batch norm's statistics into one scale and one shift.
Trace trace(const TensorFunction& function, const TensorTree& example);

}  // namespace wick::compiler
