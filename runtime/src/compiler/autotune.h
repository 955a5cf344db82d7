#pragma once

#include <span>

#include "graph.h"

namespace wick::compiler {

/// Gives each node the fastest of its back end's candidates. They are timed within the whole program, since the winner
/// depends on what the other steps leave in the cache.
void autotune(Graph& graph, Device device, int threads, std::span<const Tensor> inputs);

}  // namespace wick::compiler
