#pragma once

#include <wick/ops/reduction.h>

#include <optional>
#include <vector>

namespace wick {

/// Tiles `x`, with a count for each dimension; further counts add leading dimensions.
WICK_API Tensor repeat(const Tensor& x, const Shape& repeats);

/// Repeats each entry of `dim` in turn.
WICK_API Tensor repeat_interleave(const Tensor& x, std::int64_t repeats, std::int64_t dim);

WICK_API Tensor flip(const Tensor& x, const Dims& dims);

/// Shifts each of `dims` in a circle, or the flattened tensor if there is none.
WICK_API Tensor roll(const Tensor& x, const Dims& shifts, const Dims& dims = {});

enum class PadMode { constant, reflect, replicate, circular };

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;
};

/// `amounts` are pairs of before and after, from the last dimension backwards; a negative one crops.
WICK_API Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options = {});

/// Zeroes what lies above, or below, a diagonal of the last two dimensions.
WICK_API Tensor tril(const Tensor& x, std::int64_t diagonal = 0);
WICK_API Tensor triu(const Tensor& x, std::int64_t diagonal = 0);

/// From [..., C * factor^2, H, W] to [..., C, H * factor, W * factor], and back.
WICK_API Tensor pixel_shuffle(const Tensor& x, std::int64_t factor);
WICK_API Tensor pixel_unshuffle(const Tensor& x, std::int64_t factor);

/// A view for each vector, which varies along its own dimension of the grid: PyTorch's `indexing="ij"`.
WICK_API std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors);

}  // namespace wick
