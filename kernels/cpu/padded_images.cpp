#include "padded_images.h"

#include <cstring>

#include "axes.h"

namespace wick::cpu {

bool has_thin_input(const Shape& weight, const Conv2dOptions& options) {
  constexpr std::int64_t thin_channels = 16;
  const bool modest_padding = options.padding.h <= weight[2] && options.padding.w <= weight[3];
  return options.groups == 1 && options.dilation.w == 1 && weight[1] < thin_channels && weight[3] > 1 && modest_padding;
}

PaddedImages::PaddedImages(const TensorSpec& input, const Product& product, DType dtype, std::int64_t channels)
    : spec_(TensorSpec::channels_last({input.shape[0], channels, input.shape[2] + 2 * product.grid.window.padding.h,
                                       input.shape[3] + 2 * product.grid.window.padding.w},
                                      dtype, input.device)),
      padding_(product.grid.window.padding),
      has_spare_channels_(channels > input.shape[1]),
      copy_(input, {dtype, input.device, input.shape, spec_.strides}) {}

Product PaddedImages::with_joined_rows(Product product) const {
  const WindowGrid& grid = product.grid;
  Window window = grid.window;
  product.in_channels = spec_.shape[1] * std::exchange(window.kernel.w, 1);
  window.padding = 0;
  product.grid = WindowGrid(spec_, {grid.batch, 0, grid.output.h, grid.output.w}, window);
  return product;
}

void PaddedImages::fill(int threads, const void* input, std::byte* images) const {
  const std::int64_t height = spec_.shape[2];
  const std::int64_t length = spec_.strides[2] * size_of(spec_.dtype);
  const std::int64_t side = padding_.w * spec_.strides[3] * size_of(spec_.dtype);
  for_each_run(threads, spec_.shape[0] * height, spec_.strides[2] / 8,
               [&](std::int64_t first, std::int64_t count, int /*worker*/) {
                 for (std::int64_t line = first; line < first + count; ++line) {
                   const std::int64_t y = line % height;
                   std::memset(images + line * length, 0,
                               has_spare_channels_ || y < padding_.h || y >= height - padding_.h ? length : side);
                   std::memset(images + (line + 1) * length - side, 0, side);
                 }
               });
  copy_.run(threads, input, images + padding_.h * length + side);
}

}  // namespace wick::cpu
