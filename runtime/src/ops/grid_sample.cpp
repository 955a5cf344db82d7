#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/internal/indexing.h>
#include <wick/internal/precision.h>
#include <wick/ops.h>

namespace wick {
namespace {

constexpr std::int64_t kMostValuesAtOnce = 4096;

/// The pixels that each point reads and their weights, both [taps, N, points].
struct Taps {
  Tensor pixels;
  Tensor weights;
};

Tensor cubic(const Tensor& x) {
  constexpr double a = -0.75;
  return where(x < 1, (x * (a + 2) - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a);
}

/// `positions` folded into the range from `low` to `low + span`, as if between two mirrors.
Tensor reflected(const Tensor& positions, double low, double span) {
  return span == 0 ? positions * 0 : low + span - abs((positions - low) % (2 * span) - span);
}

Taps taps_along(const Tensor& coordinates, std::int64_t pixels, const GridSampleOptions& options) {
  const auto size = static_cast<double>(pixels);
  const auto reflect = [&](const Tensor& positions) {
    if (options.padding_mode != GridPadding::reflection) return positions;
    return options.align_corners ? reflected(positions, 0, size - 1) : reflected(positions, -0.5, size);
  };
  const Tensor center = (coordinates * ((options.align_corners ? size - 1 : size) / 2) + (size - 1) / 2).unsqueeze(0);
  Taps taps;
  if (options.mode == InterpolateMode::nearest) {
    taps = {round(reflect(center.detach())), ones_like(center)};
  } else {
    const int reach = options.mode == InterpolateMode::bicubic ? 2 : 1;
    const Tensor steps = arange(1 - reach, reach + 1, 1, {center.dtype(), center.device()}).view({-1, 1, 1});
    const Tensor first = floor(center.detach());
    // Without `abs`, whose slope at a whole position would be zero.
    const Tensor distances = (center - first - steps) * where(steps > 0, -1, 1).to(center.dtype());
    taps = {reflect(first + steps), reach == 2 ? cubic(distances) : 1 - distances};
  }
  // A NaN, too, must become an index that exists.
  const Tensor inside = minimum(where(taps.pixels > 0, taps.pixels, 0), size - 1);
  if (options.padding_mode == GridPadding::zeros) taps.weights = where(inside == taps.pixels, taps.weights, 0);
  return {inside.to(DType::i64), taps.weights};
}

Tensor sample_tap_by_tap(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const Tensor points = widened(grid).flatten(1, -2);
  Taps taps;
  for (std::int64_t dim = 2; dim < x.dim(); ++dim) {
    const Taps own = taps_along(points.select(2, x.dim() - 1 - dim), x.size(dim), options);
    taps = dim == 2 ? own
                    : Taps{(taps.pixels.unsqueeze(1) * x.size(dim) + own.pixels).flatten(0, 1),
                           (taps.weights.unsqueeze(1) * own.weights).flatten(0, 1)};
  }
  const Tensor rows = x.movedim(1, -1).flatten(1, -2);
  const Shape shape{x.size(0), points.size(1), x.size(1)};
  // With all taps at once there are fewer ops, but larger ones.
  const std::int64_t count = taps.pixels.size(0);
  Tensor total;
  if (count * std::max(x.numel(), shape[0] * shape[1] * shape[2]) <= kMostValuesAtOnce) {
    const Tensor pixels = taps.pixels.unsqueeze(3).expand({count, shape[0], shape[1], shape[2]});
    total = sum(gather_found(rows.expand({count, -1, -1, -1}), 2, pixels) * taps.weights.unsqueeze(3), 0);
  } else {
    for (std::int64_t tap = 0; tap < count; ++tap) {
      const Tensor read = gather_found(rows, 1, taps.pixels[tap].unsqueeze(2).expand(shape));
      const Tensor weights = taps.weights[tap].unsqueeze(2);
      total = tap == 0 ? read * weights : addcmul(total, read, weights);
    }
  }
  Shape result = grid.shape();
  result.back() = x.size(1);
  return total.to(x.dtype()).reshape(result).movedim(-1, 1);
}

/// The usual case, which a back end may do in one pass. The attribute is `align_corners`.
constinit const Op kBilinearSample{
    .name = "bilinear_sample",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const Tensor& x = call.inputs[0];
      const Shape shape{x.size(0), x.size(1), call.inputs[1].size(1), call.inputs[1].size(2)};
      return {TensorSpec::ordered(shape, {0, 2, 3, 1}, x.dtype(), common_device(call))};
    },
    .decompose = [](const OpCall& call) -> OpOutputs {
      return {sample_tap_by_tap(call.inputs[0], call.inputs[1], {.align_corners = call.attributes_as<bool>()})};
    },
};

}  // namespace

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  check(x.dim() > 2 && grid.dim() == x.dim() && grid.size(0) == x.size(0) && grid.size(-1) == x.dim() - 2,
        "grid_sample: an input of {} and a grid of {} are not [N, C, H, W] and [N, h, w, 2]", x.shape(), grid.shape());
  check(is_floating_point(x.dtype()) && is_floating_point(grid.dtype()),
        "grid_sample: needs floating tensors, not {} and {}", x.dtype(), grid.dtype());
  check(options.mode != InterpolateMode::area && options.mode != InterpolateMode::nearest_exact,
        "grid_sample: the mode must be nearest, linear or bicubic");
  for (std::int64_t dim = 2; dim < x.dim(); ++dim)
    check(x.size(dim) > 0, "grid_sample: an input of {} has no pixels", x.shape());
  if (x.dim() == 4 && options.mode == InterpolateMode::linear && options.padding_mode == GridPadding::zeros)
    return call_op(kBilinearSample, {x, grid}, options.align_corners);
  return sample_tap_by_tap(x, grid, options);
}

}  // namespace wick
