#pragma once

#include <wick/example_inputs.h>

#include <vector>

namespace wick {

/// Positions in `modules()`, of a layer and of the batch norm that can be folded into it.
struct FusionPair {
  std::size_t layer;
  std::size_t norm;
};

std::vector<FusionPair> find_fusion_pairs(const nn::Module& model, const ExampleInputs& inputs);

}  // namespace wick
