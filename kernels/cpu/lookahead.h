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

  /// Some windows, with all the channels of some groups.
  struct Share {
    std::int64_t first;
    std::int64_t count;
    std::int64_t first_group;
    std::int64_t groups;
  };

  /// What falls to `task`, which counts the panels of all groups, of `count` windows from `first` on. Sharing by
  /// windows rather than by channels leaves each task long runs of memory.
  static Share share_of(const Product& product, std::int64_t panels, std::int64_t task, std::int64_t first,
                        std::int64_t count) {
    const std::int64_t groups = product.adjacent_groups();
    const std::int64_t tasks = groups * panels;
    const std::int64_t start = count * (task % tasks) / tasks;
    return {first + start, count * (task % tasks + 1) / tasks - start, task / tasks, groups};
  }

  /// Adds `channels` values of the pixels that each of these windows is the first to cover.
  template <class T>
  void add_input(const WindowGrid& grid, const T* images, std::int64_t channels, std::int64_t first,
                 std::int64_t count) {
    add_windows(grid, {reinterpret_cast<const std::byte*>(images), sizeof(T), channels}, first, count);
  }

  template <class T>
  void add_input(const Product& product, const WindowGrid& grid, const T* images, Share share) {
    add_input(grid, images + share.first_group * product.input_group_stride, share.groups * product.in_channels,
              share.first, share.count);
  }

  /// Adds what finishing this share of tiles touches, each of which has `m` by `m` results.
  template <class T>
  void add_results(const Product& product, const Epilogue<T>& epilogue, Kernel::Inputs inputs, const void* output,
                   std::int64_t output_bytes, std::int64_t m, Share share) {
    const std::int64_t column = share.first_group * product.output_group_stride;
    const auto add = [&](const void* matrix, std::int64_t bytes, std::int64_t pitch) {
      add_windows(result_tiles(product.grid, m, pitch),
                  {static_cast<const std::byte*>(matrix) + column * bytes, bytes, share.groups * product.out_channels},
                  share.first, share.count);
    };
    if (product.output_line_pitch == 0) add(output, output_bytes, product.output_pitch);
    epilogue.for_each_matrix(inputs, add);
  }

  /// One of `parts` equal shares.
  Lines share(std::int64_t part, std::int64_t parts) const {
    return {groups_.data() + count_ * part / parts, count_ * (part + 1) / parts - count_ * part / parts};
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

  static constexpr std::int64_t kMostGroups = 1024;  // more would push out what is in use

  std::array<LineGroup, kMostGroups> groups_;
  std::int64_t count_ = 0;
};

}  // namespace wick::cpu
