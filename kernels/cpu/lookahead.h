#pragma once

#include <array>

#include "epilogue.h"
#include "product.h"

namespace wick::cpu {

/// Collects the cache lines of activations that a worker will need after its present products, which then fetch them
/// one by one. Without that, a large layer waits for memory and computes by turns.
class Lookahead {
 public:
  /// Whether the activations are too large to be found in the nearer caches.
  static bool pays(const Product& product) {
    constexpr std::int64_t fewest_values = 750'000;
    const std::int64_t per_window = product.in_channels * product.grid.window.stride.area() + product.out_channels;
    return product.grid.count() * product.groups * per_window >= fewest_values;
  }

  /// Adds `channels` values from `offset` on of the pixels that each of these windows is the first to cover.
  template <class T>
  void add_input(const WindowGrid& grid, const T* images, std::int64_t channels, std::int64_t first,
                 std::int64_t count) {
    add_windows(grid, {reinterpret_cast<const std::byte*>(images), sizeof(T), channels}, first, count);
  }

  /// Adds what finishing `columns` columns from `column` on touches, for these tiles of `m` by `m` results.
  template <class T>
  void add_results(const Product& product, const Epilogue<T>& epilogue, Kernel::Inputs inputs, const void* output,
                   std::int64_t output_bytes, std::int64_t m, std::int64_t column, std::int64_t columns,
                   std::int64_t first, std::int64_t count) {
    const auto add = [&](const void* matrix, std::int64_t bytes, std::int64_t pitch) {
      add_windows(result_tiles(product.grid, m, pitch),
                  {static_cast<const std::byte*>(matrix) + column * bytes, bytes, columns}, first, count);
    };
    if (product.output_line_pitch == 0) add(output, output_bytes, product.output_pitch);
    epilogue.for_each_matrix(inputs, add);
  }

  /// One of `parts` equal shares.
  Lines share(std::int64_t part, std::int64_t parts) const {
    return {lines_.data() + count_ * part / parts, count_ * (part + 1) / parts - count_ * part / parts};
  }

 private:
  struct Pixels {
    const std::byte* data;
    std::int64_t element_bytes;
    std::int64_t channels;
  };

  static WindowGrid result_tiles(const WindowGrid& grid, std::int64_t m, std::int64_t pitch);
  void add_windows(const WindowGrid& grid, const Pixels& pixels, std::int64_t first, std::int64_t count);
  void add_run(const std::byte* start, std::int64_t bytes);

  static constexpr std::int64_t kMostLines = 4096;  // more would push out what is in use
  static constexpr std::int64_t kGroup = 4;         // written at once

  std::array<const std::byte*, kMostLines + kGroup> lines_;
  std::int64_t count_ = 0;
};

}  // namespace wick::cpu
