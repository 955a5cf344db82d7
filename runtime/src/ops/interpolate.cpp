#include <wick/backward.h>
#include <wick/internal/antialias.h>
#include <wick/internal/arithmetic.h>
#include <wick/internal/check.h>
#include <wick/internal/precision.h>
#include <wick/internal/resample.h>
#include <wick/ops/math.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace wick {
namespace {

/// Far above any image's side, and low enough that a mistyped size fails before its table is built.
constexpr double kLargestSize = 1 << 26;

void resample_gradient(Backward& b);

constinit const Op kResample{
    .name = "resample",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const auto& [dim, matrix] = call.attributes_as<ResampleAttributes>();
      const TensorSpec& x = call.inputs[0].spec();
      Shape shape = x.shape;
      shape[dim] = matrix->size();
      return {TensorSpec::ordered(shape, x.packed().dim_order(), x.dtype, x.device)};
    },
    .gradient = resample_gradient,
};

Resampling transposed(const Resampling& matrix) {
  Resampling result{matrix.size(), std::vector<std::int64_t>(matrix.source_size + 1), matrix.sources, matrix.weights};
  for (const std::int64_t source : matrix.sources) ++result.starts[source + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<std::int64_t> next = result.starts;
  for (std::int64_t row = 0; row < matrix.size(); ++row) {
    for (std::int64_t k = matrix.starts[row]; k < matrix.starts[row + 1]; ++k) {
      const std::int64_t slot = next[matrix.sources[k]]++;
      result.sources[slot] = row;
      result.weights[slot] = matrix.weights[k];
    }
  }
  return result;
}

void resample_gradient(Backward& b) {
  const auto& [dim, matrix] = b.attributes_as<ResampleAttributes>();
  b.set(0, resample(b.grad(), dim, transposed(*matrix)));
}

/// One dimension's resizing.
struct Axis {
  std::int64_t from;
  std::int64_t to;
  double step;  ///< source pixels per result pixel
};

Footprint footprint(std::int64_t index, const Axis& axis, const InterpolateOptions& options) {
  const auto position = static_cast<double>(index);
  // PyTorch picks the nearest pixel in f32, which decides the cases that fall on a boundary.
  const auto nearest = [&](double offset) {
    return Footprint{static_cast<std::int64_t>(static_cast<float>((position + offset) * static_cast<float>(axis.step))),
                     {1}};
  };
  if (options.mode == InterpolateMode::nearest)
    return axis.to == 2 * axis.from ? Footprint{index / 2, {1}} : nearest(0);
  if (options.mode == InterpolateMode::nearest_exact) return nearest(0.5);
  if (options.mode == InterpolateMode::area) {
    const std::int64_t first = index * axis.from / axis.to;
    const std::int64_t count = ceil_div((index + 1) * axis.from, axis.to) - first;
    return {first, std::vector<double>(count, 1 / static_cast<double>(count))};
  }
  const bool cubic = options.mode == InterpolateMode::bicubic;
  if (options.antialias) return antialiased_footprint(position, axis.step, axis.from, cubic);
  const double center = options.align_corners ? position * axis.step : (position + 0.5) * axis.step - 0.5;
  Footprint result{static_cast<std::int64_t>(std::floor(center)) - (cubic ? 1 : 0), std::vector<double>(cubic ? 4 : 2)};
  for (std::size_t k = 0; k < result.weights.size(); ++k) {
    result.weights[k] =
        interpolation_filter(static_cast<double>(result.first) + static_cast<double>(k) - center, cubic, -0.75);
  }
  return result;
}

Resampling matrix_for(const Axis& axis, const InterpolateOptions& options) {
  Resampling matrix{.source_size = axis.from};
  for (std::int64_t index = 0; index < axis.to; ++index) {
    auto [source, weights] = footprint(index, axis, options);
    for (const double weight : weights) {
      matrix.sources.push_back(std::clamp<std::int64_t>(source++, 0, axis.from - 1));
      matrix.weights.push_back(weight);
    }
    matrix.starts.push_back(std::ssize(matrix.sources));
  }
  return matrix;
}

Axis axis_for(std::int64_t from, std::size_t position, const InterpolateOptions& options) {
  const auto entry = [&](const auto& list) { return static_cast<double>(list[list.size() == 1 ? 0 : position]); };
  const auto source = static_cast<double>(from);
  const double size = options.size.empty() ? std::floor(source * entry(options.scale_factor)) : entry(options.size);
  check(from > 0 && size >= 1 && size <= kLargestSize,
        "interpolate: cannot resize {} entries to {}; the result must have from 1 to {}", from, size, kLargestSize);
  const double step = options.align_corners  ? (size > 1 ? (source - 1) / (size - 1) : 0)
                      : options.size.empty() ? 1 / entry(options.scale_factor)
                                             : source / size;
  return {from, static_cast<std::int64_t>(size), step};
}

/// Doubles channels-last images in one copy, which a plan can aim straight at a concatenation.
Tensor doubled(const Tensor& x) {
  const Tensor pixels = x.movedim(1, -1).unsqueeze(2).unsqueeze(4);
  // In two steps, so that the gradient is two sums along one dimension, which need no rearranging.
  const Tensor repeated = pixels.expand({-1, -1, 2, -1, -1, -1}).expand({-1, -1, -1, -1, 2, -1});
  const Tensor copy = repeated.clone(MemoryFormat::contiguous).movedim(-1, 1);
  return copy.view({x.size(0), x.size(1), 2 * x.size(2), 2 * x.size(3)});
}

}  // namespace

double interpolation_filter(double distance, bool cubic, double a) {
  const double x = std::abs(distance);
  if (!cubic) return std::max(1 - x, 0.0);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

Tensor resample(const Tensor& x, std::size_t dim, Resampling matrix) {
  return call_op(kResample, {x}, ResampleAttributes{dim, std::make_shared<const Resampling>(std::move(matrix))});
}

Footprint antialiased_footprint(double position, double step, std::int64_t source_size, bool cubic) {
  const double center = (position + 0.5) * step;
  const double stretch = std::max(step, 1.0);  // shrinking widens the filter, which is what antialiases
  const double reach = (cubic ? 2 : 1) * stretch;
  const auto edge = [&](double offset) {
    return std::clamp(static_cast<std::int64_t>(std::floor(center + offset + 0.5)), std::int64_t{0}, source_size);
  };
  Footprint result{edge(-reach), {}};
  double total = 0;
  for (std::int64_t x = result.first, end = edge(reach); x < end; ++x) {
    total += result.weights.emplace_back(
        interpolation_filter((static_cast<double>(x) - center + 0.5) / stretch, cubic, -0.5));
  }
  for (double& weight : result.weights) weight /= total != 0 ? total : 1;
  return result;
}

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  const std::size_t given = options.size.size() + options.scale_factor.size();
  check(x.dim() > 2, "interpolate: the input has shape {}, but must be [N, C, ...]", x.shape());
  check(options.size.empty() != options.scale_factor.empty() && (given == 1 || given + 2 == x.shape().size()),
        "interpolate: give either size or scale_factor, with one entry or {}", x.dim() - 2);
  const bool blends = options.mode == InterpolateMode::linear || options.mode == InterpolateMode::bicubic;
  check(blends || !(options.align_corners || options.antialias),
        "interpolate: align_corners and antialias need a linear or bicubic mode");
  check(is_floating_point(x.dtype()) || x.dtype() == DType::u8, "interpolate: needs a floating or u8 tensor, not {}",
        x.dtype());

  const auto doubles = [&](std::size_t position) {
    return axis_for(x.shape()[position + 2], position, options).to == 2 * x.shape()[position + 2];
  };
  if (options.mode == InterpolateMode::nearest && x.dim() == 4 && x.stride(1) == 1 && doubles(0) && doubles(1))
    return doubled(x);
  // The last dimension is the dearest to mix, so it goes first, or last, whichever has it meet fewer elements.
  Tensor result = widened(x);
  const std::size_t count = x.shape().size() - 2;
  const bool shrinks = axis_for(x.size(2), 0, options).to < x.size(2);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t position = shrinks ? i : count - 1 - i;
    const Axis axis = axis_for(x.shape()[position + 2], position, options);
    if (axis.to != axis.from) result = resample(result, position + 2, matrix_for(axis, options));
  }
  if (x.dtype() == DType::u8) result = clamp(round(result), 0, 255);
  return result.identity() == x.identity() ? x.clone() : result.to(x.dtype());
}

}  // namespace wick
