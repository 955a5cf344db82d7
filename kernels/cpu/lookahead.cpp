#include "lookahead.h"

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
  const std::int64_t end = std::min(first + count, grid.count());
  for (std::int64_t at = first; at < end;) {
    const std::int64_t line = at / grid.output.w;
    const std::int64_t column = at % grid.output.w;
    const std::int64_t run = std::min(end - at, grid.output.w - column);
    const std::int64_t bottom = line % grid.output.h * window.stride.h + reach.h;
    const std::int64_t left = std::max<std::int64_t>(column * window.stride.w + reach.w - fresh.w, 0);
    const std::int64_t right = std::min((column + run - 1) * window.stride.w + reach.w, grid.input.w);
    for (std::int64_t y = std::max<std::int64_t>(bottom - fresh.h, 0); y < std::min(bottom, grid.input.h); ++y) {
      const auto add = [&](std::int64_t x, std::int64_t values) {
        const std::int64_t offset = line / grid.output.h * grid.image_stride + y * grid.row_stride;
        add_run(pixels.data + (offset + x * grid.pixel_stride) * pixels.element_bytes, values * pixels.element_bytes);
      };
      if (step == 1 && grid.pixel_stride == pixels.channels) {
        add(left, (right - left) * pixels.channels);
      } else {
        for (std::int64_t x = left; x < right; x += step) add(x, pixels.channels);
      }
    }
    at += run;
  }
}

void Lookahead::add_run(const std::byte* start, std::int64_t bytes) {
  const std::int64_t lines = std::min((bytes + kCacheLine - 1) / kCacheLine, kMostLines - count_);
  const std::byte** const to = lines_.data() + count_;
  for (std::int64_t i = 0; i < lines; i += kGroup) {
#pragma GCC unroll 4
    for (std::int64_t j = i; j < i + kGroup; ++j) to[j] = start + j * kCacheLine;
  }
  count_ += std::max<std::int64_t>(lines, 0);
}

}  // namespace wick::cpu
