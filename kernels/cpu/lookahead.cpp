#include "lookahead.h"

#include <utility>

namespace wick::cpu {

WindowGrid Lookahead::result_tiles(const WindowGrid& grid, std::int64_t m, std::int64_t pitch) {
  WindowGrid tiles;
  tiles.batch = grid.batch;
  tiles.input = grid.output;
  tiles.output = {ceil_div(grid.output.h, m), ceil_div(grid.output.w, m)};
  tiles.window.kernel = tiles.window.stride = m;
  tiles.pixel_stride = pitch;
  tiles.row_stride = grid.output.w * pitch;
  tiles.image_stride = grid.output.area() * pitch;
  return tiles;
}

void Lookahead::add_windows(const WindowGrid& grid, const Pixels& pixels, std::int64_t first, std::int64_t count) {
  const Window& window = grid.window;
  const Size2 reach{(window.kernel.h - 1) * window.dilation.h + 1 - window.padding.h,
                    (window.kernel.w - 1) * window.dilation.w + 1 - window.padding.w};
  const Size2 fresh{std::min(window.kernel.h, window.stride.h), std::min(window.kernel.w, window.stride.w)};
  const std::int64_t step = fresh.w == 1 ? window.stride.w : 1;
  const std::int64_t pixel_bytes = pixels.channels * pixels.element_bytes;
  const std::int64_t end = std::min(first + count, grid.count());
  for (std::int64_t at = first; at < end;) {
    const std::int64_t line = at / grid.output.w;
    const std::int64_t column = at % grid.output.w;
    const std::int64_t run = std::min(end - at, grid.output.w - column);
    const std::int64_t bottom = line % grid.output.h * window.stride.h + reach.h;
    const std::int64_t left = std::max<std::int64_t>(column * window.stride.w + reach.w - fresh.w, 0);
    const std::int64_t right = std::min((column + run - 1) * window.stride.w + reach.w, grid.input.w);
    for (std::int64_t y = std::max<std::int64_t>(bottom - fresh.h, 0); y < std::min(bottom, grid.input.h); ++y) {
      const std::int64_t offset =
          line / grid.output.h * grid.image_stride + y * grid.row_stride + left * grid.pixel_stride;
      const std::byte* const start = pixels.data + offset * pixels.element_bytes;
      if (step == 1 && grid.pixel_stride == pixels.channels) {
        add_run(start, (right - left) * pixel_bytes);
        continue;
      }
      if (left >= right) break;
      const std::int64_t pitch = step * grid.pixel_stride * pixels.element_bytes;
      // Each pixel's lines should come together, as the hardware fetches them in pairs and runs.
      for (std::int64_t x = 0; x < ceil_div(right - left, step); x += LineGroup::kCount) {
        for (std::int64_t byte = 0; byte < pixel_bytes && count_ < kMostGroups; byte += kCacheLine)
          groups_[count_++] = {start + x * pitch + byte, pitch};
      }
    }
    at += run;
  }
}

void Lookahead::add_run(const std::byte* start, std::int64_t bytes) {
  constexpr std::int64_t group_bytes = LineGroup::kCount * kCacheLine;
  const std::int64_t groups = std::clamp<std::int64_t>(ceil_div(bytes, group_bytes), 0, kMostGroups - count_);
  LineGroup* const to = groups_.data() + std::exchange(count_, count_ + groups);
  for (std::int64_t i = 0; i < groups; ++i) to[i] = {start + i * group_bytes, kCacheLine};
}

}  // namespace wick::cpu
