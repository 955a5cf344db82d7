#include "padded_images.h"

#include <cstring>

#include "axes.h"
#include "loops.h"

namespace wick::cpu {

bool has_thin_input(const Shape& weight, const Conv2dOptions& options) {
  constexpr std::int64_t thin_channels = 16;
  const bool modest_padding = options.padding.h <= weight[2] && options.padding.w <= weight[3];
  return options.groups == 1 && options.dilation.w == 1 && weight[1] < thin_channels && weight[3] > 1 && modest_padding;
}

PaddedImages::PaddedImages(const TensorSpec& input, const Product& product, DType dtype, std::int64_t channels)
    : input_(input),
      spec_(TensorSpec::channels_last({input.shape[0], channels, input.shape[2] + 2 * product.grid.window.padding.h,
                                       input.shape[3] + 2 * product.grid.window.padding.w},
                                      dtype, input.device)),
      padding_(product.grid.window.padding),
      copy_(copy_loop(input.dtype, dtype)) {}

Product PaddedImages::with_joined_rows(Product product) const {
  const WindowGrid& grid = product.grid;
  Window window = grid.window;
  product.in_channels = spec_.shape[1] * std::exchange(window.kernel.w, 1);
  window.padding = 0;
  product.grid = WindowGrid(spec_, {grid.batch, 0, grid.output.h, grid.output.w}, window);
  return product;
}

void PaddedImages::fill(int threads, const void* input, std::byte* images) const {
  for_each_run(threads, lines(), spec_.strides[2], [&](std::int64_t first, std::int64_t count, int /*worker*/) {
    fill_lines(input, first, count, images + first * line_bytes());
  });
}

void PaddedImages::fill_lines(const void* input, std::int64_t first, std::int64_t count, std::byte* out) const {
  const std::int64_t pixel = spec_.shape[1];
  const std::int64_t side = padding_.w * pixel * size_of(spec_.dtype);
  const Shape& strides = input_.strides;
  const bool has_spare_channels = pixel > input_.shape[1];
  const bool is_one_run = !has_spare_channels && strides[3] == pixel && (pixel == 1 || strides[1] == 1);
  for (std::int64_t line = first; line < first + count; ++line, out += line_bytes()) {
    const std::int64_t y = line % spec_.shape[2] - padding_.h;
    const bool is_inside = y >= 0 && y < input_.shape[2];
    std::memset(out, 0, is_inside && !has_spare_channels ? side : line_bytes());
    if (!is_inside) continue;
    std::memset(out + line_bytes() - side, 0, side);
    const std::byte* const in = static_cast<const std::byte*>(input) +
                                (line / spec_.shape[2] * strides[0] + y * strides[2]) * size_of(input_.dtype);
    copy_(is_one_run
              ? CopyBlock{in, 0, 1, out + side, 0, 1, 1, input_.shape[3] * pixel}
              : CopyBlock{in, strides[1], strides[3], out + side, 1, pixel, input_.shape[1], input_.shape[3], true});
  }
}

}  // namespace wick::cpu
