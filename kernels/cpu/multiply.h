#pragma once

#include <wick/internal/arithmetic.h>

#include <algorithm>

#include "microkernels.h"

namespace wick::cpu {

/// A row length for scratch matrices: whole vectors, and an odd number of cache lines so that rows spread over the
/// sets.
template <class T>
constexpr std::int64_t skewed_pitch(std::int64_t columns) {
  constexpr std::int64_t line = 64 / sizeof(T);
  return (ceil_div(columns, line) | 1) * line;
}

template <class T>
struct StridedMatrix {
  const T* data;
  std::int64_t pitch;
  std::int64_t step = 1;
};

/// The product of two matrices that are in the cache already, on the calling thread.
template <class T>
struct MatrixProduct {
  StridedMatrix<T> left;

  /// Its rows are contiguous, and can be read on to a whole number of vectors.
  StridedMatrix<T> right;
  std::int64_t depth;
  OutputBlock<T> out;
  Finish<T> finish{};

  // What to pull into the cache meanwhile.
  const T* upcoming = nullptr;
  std::int64_t upcoming_size = 0;
  Lines ahead{};

  /// Adds to what `out` holds.
  MatrixProduct& accumulating(bool accumulates) {
    if (accumulates) finish = {.residual = out.data, .residual_pitch = out.pitch};
    return *this;
  }

  void run(const WindowLoops<T>& loops) const { run(loops, loops.gemm); }

  void run(const WindowLoops<T>& loops, GemmLoop<T> gemm) const {
    const std::int64_t vectors = ceil_div(out.columns, loops.lanes);
    const std::int64_t panels = ceil_div(vectors, loops.panel_vectors);
    for (std::int64_t panel = 0; panel < panels; ++panel) {
      const std::int64_t first = vectors * panel / panels * loops.lanes;
      const std::int64_t end = std::min(out.columns, vectors * (panel + 1) / panels * loops.lanes);
      GemmBlock<T> block{.taps = {.count = 1},
                         .matrix = left.data,
                         .matrix_pitch = left.pitch,
                         .depth = depth,
                         .depth_step = left.step,
                         .weights = right.data + first,
                         .weights_pitch = right.pitch,
                         .out = {out.data + first, out.pitch, out.rows, end - first},
                         .finish = finish,
                         .upcoming = upcoming != nullptr ? upcoming + upcoming_size * panel / panels : nullptr,
                         .upcoming_size = upcoming_size / panels,
                         .ahead = {ahead.groups + ahead.count * panel / panels, ahead.count / panels}};
      if (finish.scale != nullptr) block.finish.scale += first;
      if (finish.residual != nullptr) block.finish.residual += first;
      gemm(block);
    }
  }
};

}  // namespace wick::cpu
