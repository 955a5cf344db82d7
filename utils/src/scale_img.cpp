#include <wick/internal/check.h>
#include <wick/ops/interpolate.h>
#include <wick/ops/rearrange.h>
#include <wick/scale_img.h>

#include <cmath>

namespace wick {

Tensor scale_img(const Tensor& images, double ratio, bool same_shape, std::int64_t gs) {
  constexpr double imagenet_mean = 0.447;
  constexpr std::int64_t largest = 1 << 24;
  if (ratio == 1) return images;
  check(images.dim() == 4 && is_floating_point(images.dtype()),
        "scale_img: needs floating images of [N, C, H, W], not {} of {}", images.dtype(), images.shape());
  check(gs > 0 && gs <= largest, "scale_img: gs is {}, but must be from 1 to {}", gs, largest);
  std::vector<std::int64_t> size;
  std::vector<std::int64_t> margins;
  for (const std::int64_t side : {images.size(2), images.size(3)}) {
    const double scaled = static_cast<double>(side) * ratio;
    check(scaled >= 1 && scaled <= largest, "scale_img: a ratio of {} makes {} pixels of {}", ratio, scaled, side);
    size.push_back(static_cast<std::int64_t>(scaled));
    const auto cells = static_cast<std::int64_t>(std::ceil(scaled / static_cast<double>(gs)));
    margins.push_back((same_shape ? side : cells * gs) - size.back());
  }
  return pad(interpolate(images, {.size = size, .mode = InterpolateMode::bilinear}), {0, margins[1], 0, margins[0]},
             {.value = imagenet_mean});
}

}  // namespace wick
