#pragma once

#include <wick/ops/interpolate.h>

namespace wick {

enum class GridPadding { zeros, border, reflection };

struct GridSampleOptions {
  /// `nearest`, `linear` or `bicubic`.
  InterpolateMode mode = InterpolateMode::linear;
  GridPadding padding_mode = GridPadding::zeros;
  bool align_corners = false;
};

/// Reads [N, C, H, W] at the points of [N, h, w, 2], each an x and a y from -1 to 1, and gives [N, C, h, w]. Any other
/// number of dimensions works alike.
WICK_API Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace wick
