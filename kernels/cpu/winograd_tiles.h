#pragma once

#include "loops.h"
#include "product.h"

namespace wick::cpu {

/// Keeps the positions of one tile from falling into the same cache set.
inline constexpr std::int64_t kPositionSkew = 16;

/// The inputs of m by m results of a 3x3 kernel, as windows.
inline WindowGrid tile_grid(WindowGrid grid, std::int64_t m) {
  grid.output = {ceil_div(grid.output.h, m), ceil_div(grid.output.w, m)};
  grid.window.kernel = (m - 1) * grid.window.stride.h + 3;
  grid.window.stride = m * grid.window.stride.h;
  return grid;
}

inline const WinogradTransforms& winograd_transforms(std::int64_t m) {
  return m == 2 ? current_variant().winograd2 : current_variant().winograd4;
}

/// The transforms that read pixels of `Source`.
template <class Source>
const WinogradReaders<Source>& winograd_readers(std::int64_t m) {
  if constexpr (std::is_same_v<Source, float>) {
    return winograd_transforms(m).readers;
  } else {
    return m == 2 ? pair_loops()->winograd2 : pair_loops()->winograd4;
  }
}

inline constexpr std::array<std::int64_t, 3> kTileSizes{1, 2, 4};

/// The fastest m of F(m, 3) for activations of `dtype`, or 1 if the direct way is faster or the only one; for a later
/// `candidate`, the next fastest. The choice knows nothing of threads, so that results do not depend on their number.
std::int64_t choose_tile_size(const Product& product, DType dtype, bool transforms_weights_each_run, int candidate = 0);

}  // namespace wick::cpu
