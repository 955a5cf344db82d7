#pragma once

#include <wick/tensor.h>

namespace wick {

/// Resizes [N, C, H, W] bilinearly by `ratio`, and pads the right and the bottom with ImageNet's mean to a multiple of
/// `gs`, or with `same_shape` pads or crops them to the old size. A ratio of 1 returns `images` itself.
WICK_API Tensor scale_img(const Tensor& images, double ratio = 1, bool same_shape = false, std::int64_t gs = 32);

}  // namespace wick
