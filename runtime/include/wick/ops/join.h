#pragma once

#include <wick/tensor.h>

#include <vector>

namespace wick {

/// Joins tensors along an existing dimension, promoting their dtypes.
WICK_API Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim = 0);

/// Joins tensors of one shape along a new dimension.
WICK_API Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim = 0);

// These return views.

/// Parts of `size` entries of `dim`, the last one perhaps of fewer.
WICK_API std::vector<Tensor> split(const Tensor& x, std::int64_t size, std::int64_t dim = 0);

/// Parts of these sizes, which add up to that of `dim`.
WICK_API std::vector<Tensor> split_with_sizes(const Tensor& x, const std::vector<std::int64_t>& sizes,
                                              std::int64_t dim = 0);

/// At most `chunks` parts, all but the last of one size.
WICK_API std::vector<Tensor> chunk(const Tensor& x, std::int64_t chunks, std::int64_t dim = 0);

/// Each entry of `dim`, without that dimension.
WICK_API std::vector<Tensor> unbind(const Tensor& x, std::int64_t dim = 0);

}  // namespace wick
