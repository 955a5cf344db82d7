#include <wick/internal/precision.h>
#include <wick/internal/resample.h>

#include <cmath>

#include "operator.h"

namespace wick::onnx {
namespace {

using In = const Inputs&;

constexpr double kLargestSide = 1 << 20;

enum class Mode { nearest, linear, cubic };
enum class Rounding { half_down, half_up, down, up };
enum class Coordinates { half_pixel, half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric, crop };
enum class Aspect { stretch, not_larger, not_smaller };

/// One dimension's resizing.
struct Axis {
  std::int64_t dim;
  double from;
  double to = 0;
  double scale = 1;
  double start = 0;
  double end = 1;
};

class Resize {
 public:
  explicit Resize(Settings& s)
      : mode_(s.choice<Mode>("mode", {"nearest", "linear", "cubic"})),
        rounding_(s.choice<Rounding>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        coordinates_(s.choice<Coordinates>("coordinate_transformation_mode",
                                           {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                            "asymmetric", "tf_crop_and_resize"})),
        aspect_(s.choice<Aspect>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
        dims_(s.integers("axes")),
        slope_(s.real("cubic_coeff_a", -0.75)),
        outside_value_(s.real("extrapolation_value", 0)),
        excludes_outside_(s.flag("exclude_outside")),
        antialiases_(s.flag("antialias")),
        aligns_fractions_(s.opset >= 19 && !s.is_from_pytorch) {}

  Tensor operator()(In in) const {
    const Tensor x = in[0];
    std::vector<Axis> axes = axes_of(in);
    std::erase_if(axes, [&](const Axis& axis) {
      return axis.scale == 1 && axis.to == axis.from && coordinates_ != Coordinates::crop;
    });
    if (doubles_images(x, axes)) return interpolate(x, {.scale_factor = {2}});
    // The last dimension is the dearest to mix, so it goes where it meets the fewest elements.
    if (!axes.empty() && axes[0].scale > 1) std::reverse(axes.begin(), axes.end());
    const bool is_real = is_floating_point(x.dtype());
    Tensor result = mode_ == Mode::nearest ? x : is_real ? widened(x) : x.to(DType::f64);
    for (const Axis& axis : axes) {
      Resampling matrix = matrix_for(axis);
      result = mode_ == Mode::nearest ? index_select(result, axis.dim, tensor(matrix.sources, x.device()))
                                      : resample(result, axis.dim, std::move(matrix));
    }
    for (const Axis& axis : coordinates_ == Coordinates::crop ? axes : std::vector<Axis>()) {
      std::vector<double> centers;
      while (static_cast<double>(centers.size()) < axis.to) centers.push_back(center_of(axis, std::ssize(centers)));
      const Tensor positions = tensor(centers, x.device());
      result = masked_fill(result.movedim(axis.dim, -1), (positions < 0) | (positions > axis.from - 1), outside_value_)
                   .movedim(-1, axis.dim);
    }
    if (!is_real && mode_ != Mode::nearest) result = clamp(round(result), lowest(x.dtype()), highest(x.dtype()));
    return result.to(x.dtype());
  }

 private:
  std::vector<Axis> axes_of(In in) const {
    const Tensor& x = in.raw(0);
    const std::vector<double> region = coordinates_ == Coordinates::crop ? in.reals(1) : std::vector<double>();
    const std::vector<double> scales = in.reals(2);
    const std::vector<double> sizes = in.reals(3);
    const std::size_t count = dims_.empty() ? x.shape().size() : dims_.size();
    check(scales.empty() != sizes.empty() && scales.size() + sizes.size() == count &&
              (region.empty() || region.size() == 2 * count),
          "needs either scales or sizes, for each of {} axes", count);
    std::vector<Axis> axes;
    std::optional<double> common;
    for (std::size_t i = 0; i < count; ++i) {
      const std::int64_t dim = axis_of(x, dims_.empty() ? static_cast<std::int64_t>(i) : dims_[i]);
      for (const Axis& other : axes) check(other.dim != dim, "axis {} is listed twice", dim);
      Axis& axis = axes.emplace_back(Axis{dim, static_cast<double>(x.size(dim))});
      if (!region.empty()) std::tie(axis.start, axis.end) = std::pair(region[i], region[count + i]);
      axis.scale = !sizes.empty() ? (sizes[i] == axis.from ? 1 : sizes[i] / axis.from) : scales[i];
      // In f32, where 10 times 0.7 is 7.
      axis.to = !sizes.empty() ? sizes[i] : std::floor(static_cast<float>(axis.from * axis.scale));
      const double other = common.value_or(axis.scale);
      common = aspect_ == Aspect::not_larger ? std::min(other, axis.scale) : std::max(other, axis.scale);
    }
    for (Axis& axis : axes) {
      if (!sizes.empty() && aspect_ != Aspect::stretch) {
        axis.scale = *common;
        axis.to = std::floor(axis.from * axis.scale + 0.5);
      }
      const bool is_possible = axis.from > 0 && axis.to >= 1 && std::max(axis.from, axis.to) <= kLargestSide;
      check((is_possible || (axis.scale == 1 && region.empty())) &&
                std::abs(axis.start) + std::abs(axis.end) <= kLargestSide,
            "cannot resize {} entries to {}; both must be from 1 to {}", axis.from, axis.to, kLargestSide);
    }
    return axes;
  }

  /// Which `interpolate` does in one copy.
  bool doubles_images(const Tensor& x, const std::vector<Axis>& axes) const {
    const auto doubles = [&](const Axis& axis) {
      if (axis.dim < 2 || axis.to != 2 * axis.from) return false;
      const Resampling matrix = matrix_for(axis);
      for (std::int64_t i = 0; i < matrix.size(); ++i) {
        if (matrix.sources[i] != i / 2) return false;
      }
      return true;
    };
    return mode_ == Mode::nearest && coordinates_ != Coordinates::crop && is_floating_point(x.dtype()) &&
           x.dim() == 4 && axes.size() == 2 && doubles(axes[0]) && doubles(axes[1]);
  }

  double center_of(const Axis& axis, std::int64_t index) const {
    const auto position = static_cast<double>(index);
    const double half_pixel = (position + 0.5) / axis.scale - 0.5;
    switch (coordinates_) {
      case Coordinates::half_pixel:
        return half_pixel;
      case Coordinates::half_pixel_symmetric:
        return half_pixel + (axis.from - axis.to / axis.scale) / 2;
      case Coordinates::pytorch_half_pixel:
        return axis.to > 1 ? half_pixel : 0;
      case Coordinates::align_corners:
        return axis.to > 1 ? position * (axis.from - 1) / ((aligns_fractions_ ? axis.from * axis.scale : axis.to) - 1)
                           : 0;
      case Coordinates::asymmetric:
        return position / axis.scale;
      case Coordinates::crop:
        break;
    }
    const double span = (axis.end - axis.start) * (axis.from - 1);
    return axis.start * (axis.from - 1) + (axis.to > 1 ? position * span / (axis.to - 1) : span / 2);
  }

  double nearest_to(double exact) const {
    // A scale is only an f32, whose error must not decide a position that lies on a boundary.
    const double center = static_cast<float>(exact);
    if (rounding_ == Rounding::half_down) return std::ceil(center - 0.5);
    return rounding_ == Rounding::up ? std::ceil(center)
                                     : std::floor(rounding_ == Rounding::half_up ? center + 0.5 : center);
  }

  Resampling matrix_for(const Axis& axis) const {
    Resampling matrix{.source_size = static_cast<std::int64_t>(axis.from)};
    const auto add = [&](std::int64_t source, double weight) {
      matrix.sources.push_back(std::clamp<std::int64_t>(source, 0, matrix.source_size - 1));
      matrix.weights.push_back(weight);
    };
    const double stretch = antialiases_ ? std::max(1 / axis.scale, 1.0) : 1;
    const double reach = (mode_ == Mode::cubic ? 2 : 1) * stretch;
    while (static_cast<double>(matrix.size()) < axis.to) {
      const double center = center_of(axis, matrix.size());
      double total = mode_ == Mode::nearest ? 1 : 0;
      if (mode_ == Mode::nearest) add(static_cast<std::int64_t>(nearest_to(center)), 1);
      for (auto source = static_cast<std::int64_t>(std::floor(center - reach)) + 1;
           mode_ != Mode::nearest && static_cast<double>(source) < center + reach; ++source) {
        if (excludes_outside_ && (source < 0 || source >= matrix.source_size)) continue;
        add(source,
            interpolation_filter((static_cast<double>(source) - center) / stretch, mode_ == Mode::cubic, slope_));
        total += matrix.weights.back();
      }
      for (std::size_t k = matrix.starts.back(); k < matrix.weights.size(); ++k) matrix.weights[k] /= total;
      matrix.starts.push_back(std::ssize(matrix.sources));
    }
    return matrix;
  }

  Mode mode_;
  Rounding rounding_;
  Coordinates coordinates_;
  Aspect aspect_;
  Integers dims_;
  double slope_;
  double outside_value_;
  bool excludes_outside_;
  bool antialiases_;
  /// Whether `align_corners` takes a scaled length before it is rounded down. ONNX's tests of opset 19 do, but PyTorch
  /// never does, whatever opset it exports.
  bool aligns_fractions_;
};

Function prepare_grid_sample(Settings& settings) {
  constexpr std::array modes{InterpolateMode::linear, InterpolateMode::nearest, InterpolateMode::bicubic};
  const int mode = settings.opset < 20 ? settings.choice("mode", {"bilinear", "nearest", "bicubic"})
                                       : settings.choice("mode", {"linear", "nearest", "cubic"});
  const GridSampleOptions options{modes[mode],
                                  settings.choice<GridPadding>("padding_mode", {"zeros", "border", "reflection"}),
                                  settings.flag("align_corners")};
  return [options](In in) { return grid_sample(in[0], in[1], options); };
}

}  // namespace

void add_resizing_operators(Operators& table) {
  table.add("Resize", {.optional = 3, .read = {1, 2, 3}, .since = 11}, [](Settings& s) { return Resize(s); });
  table.add("GridSample", {2}, prepare_grid_sample);
}

}  // namespace wick::onnx
