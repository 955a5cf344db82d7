#include <wick/data/transforms.h>
#include <wick/internal/check.h>
#include <wick/ops.h>

#include <algorithm>
#include <cmath>

namespace wick::data {
namespace {

Size2 size_of_image(std::string_view transform, const Tensor& image) {
  check(image.dim() == 3 && image.numel() > 0, "{}: needs an image of [C, H, W], not shape {}", transform,
        image.shape());
  return {image.size(1), image.size(2)};
}

double draw(double low = 0, double high = 1) {
  return std::lerp(low, high, rand({}, {DType::f64, Device::cpu()}).item<double>());
}

/// `place(slack)` gives the part's distance from the top, and then from the left.
template <class Place>
Tensor crop(std::string_view transform, const Tensor& image, Size2 size, const Place& place) {
  const Size2 whole = size_of_image(transform, image);
  check(size.h > 0 && size.w > 0 && size.h <= whole.h && size.w <= whole.w,
        "{}: cannot cut {} pixels out of {}; resize or pad the image first", transform, size, whole);
  const Tensor rows = image.narrow(1, place(whole.h - size.h), size.h);
  return rows.narrow(2, place(whole.w - size.w), size.w);
}

std::int64_t anywhere(std::int64_t slack) {
  return std::min(static_cast<std::int64_t>(draw(0, static_cast<double>(slack + 1))), slack);
}
std::int64_t middle(std::int64_t slack) { return std::llrint(static_cast<double>(slack) / 2); }

Tensor resized(const Tensor& image, Size2 size, InterpolateMode mode) {
  const bool blends = mode == InterpolateMode::bilinear || mode == InterpolateMode::bicubic;
  return interpolate(image.unsqueeze(0), {.size = {size.h, size.w}, .mode = mode, .antialias = blends})[0];
}

ImageTransform random_flip(std::int64_t dim, double p) {
  return [=](const Tensor& image) { return draw() < p ? flip(image, dim) : image; };
}

}  // namespace

Transform compose(std::vector<ImageTransform> steps) {
  return [steps = std::move(steps)](const TensorTree& sample) {
    std::vector<Tensor> tensors = sample.leaves();
    check(!tensors.empty(), "compose: the sample holds no tensor");
    for (const ImageTransform& step : steps) tensors[0] = step(tensors[0]);
    return sample.with_leaves(tensors);
  };
}

ImageTransform to_float() {
  return [](const Tensor& image) { return image.dtype() == DType::u8 ? image / 255 : image.to(DType::f32); };
}

ImageTransform normalize(const std::vector<double>& mean, const std::vector<double>& deviation) {
  check(std::all_of(deviation.begin(), deviation.end(), [](double value) { return value > 0; }),
        "normalize: the deviations must be positive");
  const auto by_channel = [](const std::vector<double>& values) {
    return tensor(values, {DType::f32, Device::cpu()}).view({std::ssize(values), 1, 1});
  };
  return [means = by_channel(mean), deviations = by_channel(deviation)](const Tensor& image) {
    size_of_image("normalize", image);
    check(is_floating_point(image.dtype()), "normalize: the image holds {}; put to_float() before it", image.dtype());
    for (const std::int64_t count : {means.size(0), deviations.size(0)}) {
      check(count == 1 || count == image.size(0), "normalize: there are {} values for an image of {} channels", count,
            image.size(0));
    }
    return (image - means) / deviations;
  };
}

ImageTransform resize(Size2 size, InterpolateMode mode) {
  return [=](const Tensor& image) {
    size_of_image("resize", image);
    return resized(image, size, mode);
  };
}

ImageTransform resize(std::int64_t shorter_side, InterpolateMode mode) {
  return [=](const Tensor& image) {
    const Size2 size = size_of_image("resize", image);
    const std::int64_t shorter = std::min(size.h, size.w);
    return resized(image, {shorter_side * size.h / shorter, shorter_side * size.w / shorter}, mode);
  };
}

ImageTransform center_crop(Size2 size) {
  return [=](const Tensor& image) { return crop("center_crop", image, size, middle); };
}

ImageTransform random_crop(Size2 size, std::int64_t padding) {
  return [=](const Tensor& image) {
    return crop("random_crop", padding != 0 ? pad(image, {padding, padding, padding, padding}) : image, size, anywhere);
  };
}

ImageTransform random_resized_crop(Size2 size, const ResizedCropOptions& options) {
  constexpr std::string_view name = "random_resized_crop";
  constexpr int attempts = 10;
  for (const auto& [low, high] : {options.scale, options.ratio})
    check(low > 0 && low <= high, "{}: {} to {} is no range of positive numbers", name, low, high);
  return [=](const Tensor& image) {
    const Size2 whole = size_of_image(name, image);
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const double area = static_cast<double>(whole.area()) * draw(options.scale.first, options.scale.second);
      const double ratio = std::exp(draw(std::log(options.ratio.first), std::log(options.ratio.second)));
      const Size2 part{std::llrint(std::sqrt(area / ratio)), std::llrint(std::sqrt(area * ratio))};
      if (part.h > 0 && part.w > 0 && part.h <= whole.h && part.w <= whole.w)
        return resized(crop(name, image, part, anywhere), size, options.mode);
    }
    // The largest middle part whose shape is allowed.
    const auto limited = [](std::int64_t side, double most) {
      return std::clamp<std::int64_t>(std::llrint(most), 1, side);
    };
    const Size2 part{limited(whole.h, static_cast<double>(whole.w) / options.ratio.first),
                     limited(whole.w, static_cast<double>(whole.h) * options.ratio.second)};
    return resized(crop(name, image, part, middle), size, options.mode);
  };
}

ImageTransform random_horizontal_flip(double p) { return random_flip(-1, p); }
ImageTransform random_vertical_flip(double p) { return random_flip(-2, p); }

}  // namespace wick::data
