#pragma once

#include <wick/layout.h>
#include <wick/ops/window.h>

#include <algorithm>

#include "microkernels.h"
#include "workspace.h"

namespace wick::cpu {

/// Windows over a batch of images whose channels are contiguous. They are numbered row-major over the batch.
struct WindowGrid {
  WindowGrid() = default;

  /// For an NCHW `input` and `output`.
  WindowGrid(const TensorSpec& input, const Shape& output, const Window& window)
      : batch(output[0]),
        input{input.shape[2], input.shape[3]},
        output{output[2], output[3]},
        window(window),
        image_stride(input.strides[0]),
        row_stride(input.strides[2]),
        pixel_stride(input.strides[3]) {}

  std::int64_t count() const { return batch * output.area(); }
  std::int64_t taps() const { return window.kernel.area(); }

  std::int64_t batch = 1;
  Size2 input = 1;
  Size2 output = 1;
  Window window;
  std::int64_t image_stride = 0;
  std::int64_t row_stride = 0;
  std::int64_t pixel_stride = 0;
};

/// Gives the inner loops the address of each pixel under a run of windows, or of a pixel of padding. That is how one
/// loop serves every kernel size, stride, padding and dilation while it reads the image in place.
template <class T>
class WindowTable {
 public:
  WindowTable() = default;

  /// For runs of up to `capacity` windows, whose loops read `channels` values from a pixel's start.
  WindowTable(const WindowGrid& grid, std::int64_t capacity, std::int64_t channels, int workers,
              WorkspaceLayout& workspace)
      : grid_(grid),
        capacity_(capacity),
        padding_size_(needs_padding(grid) ? channels : 0),
        padding_(workspace.add<T>(padding_size_)),
        pixels_(workspace.add<const T*>(grid.taps() * capacity, workers)) {}

  /// The most windows whose addresses take little of the cache.
  static std::int64_t largest_run(const WindowGrid& grid) { return std::max<std::int64_t>(8192 / grid.taps(), 8); }

  /// Call once before each pass.
  void set_padding(std::byte* workspace, T value) const { std::fill_n(padding_.in(workspace), padding_size_, value); }

  /// The table that `fill` last made for this worker.
  Taps<T> taps(std::byte* workspace, int worker) const {
    return {pixels_.in(workspace, worker), capacity_, grid_.taps()};
  }

  /// `images` may lack their first `skipped` values.
  Taps<T> fill(std::byte* workspace, int worker, const T* images, std::int64_t first, std::int64_t count,
               std::int64_t skipped = 0) const {
    const WindowGrid grid = grid_;  // the stores below could alias the member
    const Window& window = grid.window;
    const T* const padding = padding_.in(workspace);
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t line = (first + done) / grid.output.w;
      const std::int64_t left = (first + done) % grid.output.w;
      const std::int64_t run = std::min(count - done, grid.output.w - left);
      const std::int64_t image = line / grid.output.h * grid.image_stride - skipped;
      const std::int64_t top = line % grid.output.h * window.stride.h - window.padding.h;
      const T** entry = pixels_.in(workspace, worker) + done;
      for (std::int64_t ky = 0; ky < window.kernel.h; ++ky) {
        const std::int64_t y = top + ky * window.dilation.h;
        const bool is_inside = y >= 0 && y < grid.input.h;
        for (std::int64_t kx = 0; kx < window.kernel.w; ++kx, entry += capacity_) {
          const std::int64_t x = left * window.stride.w - window.padding.w + kx * window.dilation.w;
          std::int64_t i = 0;
          std::int64_t end = run;
          while (end > 0 && (!is_inside || x + (end - 1) * window.stride.w >= grid.input.w)) entry[--end] = padding;
          while (i < end && x + i * window.stride.w < 0) entry[i++] = padding;
          const std::int64_t start = image + y * grid.row_stride + x * grid.pixel_stride;
#pragma GCC unroll 4
          for (; i < end; ++i) entry[i] = images + (start + i * window.stride.w * grid.pixel_stride);
        }
      }
      done += run;
    }
    return taps(workspace, worker);
  }

 private:
  static bool needs_padding(const WindowGrid& grid) {
    const auto overhangs = [&](std::int64_t Size2::*axis) {
      const Window& window = grid.window;
      const std::int64_t last =
          (grid.output.*axis - 1) * window.stride.*axis + (window.kernel.*axis - 1) * window.dilation.*axis;
      return window.padding.*axis > 0 || last - window.padding.*axis >= grid.input.*axis;
    };
    return overhangs(&Size2::h) || overhangs(&Size2::w);
  }

  WindowGrid grid_;
  std::int64_t capacity_ = 0;
  std::int64_t padding_size_ = 0;
  Scratch<T> padding_;
  Scratch<const T*> pixels_;
};

}  // namespace wick::cpu
