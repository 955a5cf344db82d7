#pragma once

#include <wick/internal/arithmetic.h>
#include <wick/layout.h>
#include <wick/parallel.h>

#include <algorithm>
#include <array>

#include "microkernels.h"

namespace wick::cpu {

/// Below this, handing work to another thread costs more than it saves.
inline constexpr std::int64_t kTaskElements = 16384;

/// A contiguous [outer, length, inner] whose middle an op works along. Reductions, scans and sorts take this form.
struct Axes {
  /// Keeps the input's order in memory, with `dims` (a bit for each) gathered at the innermost of them.
  Axes(const TensorSpec& input, std::uint32_t dims);

  /// A tensor of `shape` with the dimensions in the same order.
  TensorSpec form(const Shape& shape, DType dtype) const {
    return TensorSpec::ordered(shape, order, dtype, Device::cpu());
  }

  std::int64_t lines() const { return outer * inner; }

  /// Where line `index`, of `size` elements that lie `inner` apart, starts.
  std::int64_t line_start(std::int64_t index, std::int64_t size) const {
    return index / inner * size * inner + index % inner;
  }

  Shape order;
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
};

/// Calls `body(first, count, worker)` on runs of `items`, each of which holds `item_size` elements.
template <class Body>
void for_each_run(int threads, std::int64_t items, std::int64_t item_size, const Body& body) {
  const std::int64_t run = ceil_div(kTaskElements, std::max<std::int64_t>(item_size, 1));
  parallel_for(threads, ceil_div(items, run),
               [&](std::int64_t task, int worker) { body(task * run, std::min(run, items - task * run), worker); });
}

/// One chunk of the length, for some of the outer and inner positions.
struct Tile {
  std::int64_t first_outer;
  std::int64_t outers;
  std::int64_t chunk;
  std::int64_t count;  ///< along the length
  std::int64_t first_inner;
  std::int64_t inners;
};

/// Cuts `axes` into tiles that depend on the shape alone, so that results do not depend on the number of threads.
struct Tiling {
  Tiling(const Axes& axes, std::int64_t length, std::int64_t chunk_length)
      : outer(axes.outer),
        length(length),
        inner(axes.inner),
        chunk_length(chunk_length),
        chunks(std::max<std::int64_t>(ceil_div(length, chunk_length), 1)),
        span(std::clamp<std::int64_t>(length, 1, chunk_length)),
        width(std::min(inner, round_up(kTaskElements / span, 64))),
        height(std::min(outer, ceil_div(kTaskElements, span * width))) {}

  /// Where a tile starts in the input, and in results of [outer, chunks, inner].
  std::int64_t source(const Tile& tile) const {
    return (tile.first_outer * length + tile.chunk * chunk_length) * inner + tile.first_inner;
  }
  std::int64_t target(const Tile& tile) const {
    return (tile.first_outer * chunks + tile.chunk) * inner + tile.first_inner;
  }

  /// A tile of `input` as a matrix, whose rows are reduced if `inner` is 1 and otherwise its columns. It is converted
  /// into `buffer` unless `widen` is null.
  template <class T>
  ReductionBlock<T> read(const Tile& tile, const void* input, std::int64_t element_bytes, CopyLoop widen,
                         T* buffer) const {
    const void* const data = static_cast<const std::byte*>(input) + source(tile) * element_bytes;
    const auto [pitch, rows, columns] =
        inner == 1 ? std::array{length, tile.outers, tile.count} : std::array{inner, tile.count, tile.inners};
    if (widen == nullptr) return {static_cast<const T*>(data), pitch, rows, columns};
    widen({data, pitch, 1, buffer, columns, 1, rows, columns});
    return {buffer, columns, rows, columns};
  }

  /// Calls `body(tile, worker)`. Unless `inner` is 1, a tile has one outer position.
  template <class Body>
  void for_each(int threads, const Body& body) const {
    const std::int64_t strips = ceil_div(inner, width);
    const bool is_small = outer * length * inner < 2 * kTaskElements;
    parallel_for(is_small ? 1 : threads, ceil_div(outer, height) * chunks * strips, [&](std::int64_t task, int worker) {
      const std::int64_t column = task % strips * width;
      const std::int64_t chunk = task / strips % chunks;
      const std::int64_t first = task / strips / chunks * height;
      const std::int64_t rows = std::min(height, outer - first);
      Tile tile{first,  inner == 1 ? rows : 1,          chunk, std::min(chunk_length, length - chunk * chunk_length),
                column, std::min(width, inner - column)};
      for (; tile.first_outer < first + rows; tile.first_outer += tile.outers) body(tile, worker);
    });
  }

  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  std::int64_t chunk_length;
  std::int64_t chunks;

  // The most that a task covers along the length, and of the inner and outer positions.
  std::int64_t span;
  std::int64_t width;
  std::int64_t height;
};

}  // namespace wick::cpu
