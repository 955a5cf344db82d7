#pragma once

#include <wick/ops/interpolate.h>
#include <wick/ops/window.h>
#include <wick/tensor_tree.h>

#include <functional>
#include <vector>

namespace wick::data {

/// Turns one sample into another. Inside a loader, `default_generator()` is the sample's own, so a transform that draws
/// from it gives the same result on any number of workers and after a resume.
using Transform = std::function<TensorTree(const TensorTree&)>;

/// Works on an image of [C, H, W].
using ImageTransform = std::function<Tensor(const Tensor&)>;

/// Applies `steps` in turn to a sample's first tensor.
WICK_API Transform compose(std::vector<ImageTransform> steps);

/// From u8 to f32 between 0 and 1.
WICK_API ImageTransform to_float();

/// `(image - mean) / deviation`, with one of each for every channel or for all.
WICK_API ImageTransform normalize(const std::vector<double>& mean, const std::vector<double>& deviation);

/// Antialiases. One number gives the shorter side, and keeps the proportions.
WICK_API ImageTransform resize(std::int64_t shorter_side, InterpolateMode mode = InterpolateMode::bilinear);
WICK_API ImageTransform resize(Size2 size, InterpolateMode mode = InterpolateMode::bilinear);

WICK_API ImageTransform center_crop(Size2 size);

/// A random part of the image within a border of `padding` zeros.
WICK_API ImageTransform random_crop(Size2 size, std::int64_t padding = 0);

struct ResizedCropOptions {
  // The part's share of the area, and its width over its height.
  std::pair<double, double> scale{0.08, 1};
  std::pair<double, double> ratio{3.0 / 4, 4.0 / 3};
  InterpolateMode mode = InterpolateMode::bilinear;
};

/// A part of random size, shape and place, resized to `size`.
WICK_API ImageTransform random_resized_crop(Size2 size, const ResizedCropOptions& options = {});

WICK_API ImageTransform random_horizontal_flip(double p = 0.5);
WICK_API ImageTransform random_vertical_flip(double p = 0.5);

}  // namespace wick::data
