#pragma once

#include <wick/tensor.h>

#include <vector>

namespace wick {

/// Joins tensors along an existing dimension, promoting their dtypes.
WICK_API Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim = 0);

/// Joins tensors of one shape along a new dimension.
WICK_API Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim = 0);

}  // namespace wick
