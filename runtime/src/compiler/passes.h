#pragma once

#include "graph.h"

namespace wick::compiler {

/// Drops the nodes that no output depends on.
void remove_dead_nodes(Graph& graph);

/// Moves pointwise nodes into the epilogue of the node whose result they alone consume, where its kernel agrees.
void fuse_epilogues(Graph& graph, int threads);

/// Replaces two products with a softmax between them by attention, which never holds all the scores.
void fuse_attention(Graph& graph);

/// Adds a residual in the pass of the layer norm that follows, unless a product's epilogue has taken it already.
void fuse_residual_norms(Graph& graph);

/// Has a 1x1 convolution of an enlarged map and another mix the first while it is small.
void mix_before_enlarging(Graph& graph);

/// Has producers write straight into their concatenation. A buffer may then be read before all its parts are written,
/// so no pass that moves nodes may follow.
void join_in_place(Graph& graph);

}  // namespace wick::compiler
