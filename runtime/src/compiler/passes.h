#pragma once

#include "graph.h"

namespace wick::compiler {

/// Drops the nodes that no output depends on.
void remove_dead_nodes(Graph& graph);

/// Moves pointwise nodes into the epilogue of the node whose result they alone consume, where its kernel agrees.
void fuse_epilogues(Graph& graph, int threads);

}  // namespace wick::compiler
