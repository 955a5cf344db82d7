#pragma once

#include <wick/nn/members.h>

#include <unordered_map>
#include <unordered_set>

#include "operator.h"

// What happens to a model between the file and its steps, in this order.
namespace wick::onnx {

/// Turns each Constant node into an initializer.
void absorb_constants(Model& model);

/// Puts each node after those that make its inputs, which converters to f16 neglect. Nodes in a cycle come last.
void sort_nodes(std::vector<Node>& nodes);

/// Throws unless Wick can run all of the model, and each value is made once and before its uses.
void validate(const Model& model);

/// The initializers that belong in a state dict. All others are constants of the graph.
std::unordered_map<std::string, nn::Role> find_weights(const Model& model);

using Names = std::unordered_set<std::string>;

/// The values that follow from constants and shapes alone.
Names find_fixed_values(const Model& model, const std::unordered_map<std::string, nn::Role>& weights);

/// The nodes, with one in place of each group that an exporter has made of one op.
std::vector<Node> recognise_patterns(const Model& model, const Names& fixed);

/// Keeps what `outputs` need.
void remove_dead_nodes(std::vector<Node>& nodes, const std::vector<std::string>& outputs);

}  // namespace wick::onnx
