// Convolutions and poolings, in any number of dimensions and with any padding.

#include <wick/internal/arithmetic.h>

#include "operator.h"

namespace wick::onnx {
namespace {

using In = const Inputs&;

constexpr std::int64_t kLargestSetting = 1 << 24;

/// How a window slides along one dimension. The default is that of the height of a one-line image.
struct Axis {
  std::int64_t size = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;

  std::int64_t extent() const { return (kernel - 1) * dilation + 1; }

  /// A window that would start in the padding at the end does not count.
  std::int64_t windows(bool rounds_up = false) const {
    const std::int64_t room = size + before + after - extent();
    check(room > (rounds_up ? -stride : -1), "a window of {} does not fit {} padded entries", extent(),
          size + before + after);
    const std::int64_t last = (room + (rounds_up ? stride - 1 : 0)) / stride;
    return rounds_up && last * stride >= size + before ? last : last + 1;
  }

  /// The entries of a padded tensor that one tap meets.
  Tensor under(const Tensor& padded, std::int64_t dim, std::int64_t tap, std::int64_t count) const {
    return padded.slice(dim, tap * dilation, tap * dilation + (count - 1) * stride + 1, stride);
  }
};

using Axes = std::vector<Axis>;

Size2 pair_of(const Axes& axes, std::int64_t Axis::*field) { return {axes[0].*field, axes[1].*field}; }

Tensor padded_along(const Tensor& x, std::int64_t dim, std::int64_t before, std::int64_t after, Scalar value = 0) {
  if (before == 0 && after == 0) return x;
  return pad(x.movedim(dim, -1), {before, after}, {.value = value}).movedim(-1, dim);
}

class Sliding {
 public:
  enum class AutoPad { none, valid, upper, lower };

  explicit Sliding(Settings& settings)
      : auto_pad(settings.choice<AutoPad>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})),
        kernel(list(settings, "kernel_shape", 1)),
        strides_(list(settings, "strides", 1)),
        dilations_(list(settings, "dilations", 1)),
        pads_(list(settings, "pads", 0)) {}

  static Integers list(Settings& settings, std::string_view name, std::int64_t least) {
    Integers values = settings.integers(name);
    if (std::any_of(values.begin(), values.end(),
                    [&](std::int64_t one) { return one < least || one > kLargestSetting; }))
      settings.refuse(fmt::format("with {} outside {} to {}", name, least, kLargestSetting));
    return values;
  }

  Axes over(const Tensor& x, std::span<const std::int64_t> sizes) const {
    const std::size_t rank = sizes.size();
    const auto fits = [](const Integers& given, std::size_t count) { return given.empty() || given.size() == count; };
    check(rank > 0 && x.shape().size() == rank + 2 && fits(strides_, rank) && fits(dilations_, rank) &&
              fits(pads_, 2 * rank),
          "its kernel, strides, dilations or pads do not suit an input of shape {}", x.shape());
    Axes axes;
    for (std::size_t d = 0; d < rank; ++d) {
      Axis& axis = axes.emplace_back(
          Axis{x.shape()[d + 2], sizes[d], strides_.empty() ? 1 : strides_[d], dilations_.empty() ? 1 : dilations_[d]});
      check(axis.size <= INT32_MAX && axis.kernel <= kLargestSetting, "an input of shape {} is too large", x.shape());
      if (auto_pad == AutoPad::none && !pads_.empty())
        std::tie(axis.before, axis.after) = std::pair(pads_[d], pads_[rank + d]);
      if (auto_pad >= AutoPad::upper)
        divide(axis, std::max<std::int64_t>(
                         (ceil_div(axis.size, axis.stride) - 1) * axis.stride + axis.extent() - axis.size, 0));
    }
    return axes;
  }

  Axes over(const Tensor& x, const Tensor& weight) const {
    check(weight.dim() > 2, "a weight of shape {} has no kernel", weight.shape());
    const std::span sizes(weight.shape().data() + 2, weight.shape().size() - 2);
    check(kernel.empty() || std::equal(kernel.begin(), kernel.end(), sizes.begin(), sizes.end()),
          "its kernel_shape is not that of the weight {}", weight.shape());
    return over(x, sizes);
  }

  /// Between the two ends. Half of a negative total rounds down.
  void divide(Axis& axis, std::int64_t total) const {
    axis.before = auto_pad == AutoPad::upper ? total >> 1 : total - (total >> 1);
    axis.after = total - axis.before;
  }

  AutoPad auto_pad;
  Integers kernel;

 private:
  Integers strides_;
  Integers dilations_;
  Integers pads_;
};

/// [N, C, D, ...] as [N * D, C, ...], and back.
Tensor layers_as_batch(const Tensor& x) { return x.transpose(1, 2).flatten(0, 1); }
Tensor batch_as_layers(const Tensor& x, std::int64_t batch, std::int64_t layers) {
  return x.unflatten(0, {batch, layers}).transpose(1, 2);
}

Tensor with_bias(const Tensor& y, const Tensor& bias) {
  if (!bias.defined()) return y;
  return (y.movedim(1, -1) + bias.to(y.dtype())).movedim(-1, 1);
}

Tensor convolve(Tensor x, const Tensor& weight, const Tensor& bias, Axes axes, std::int64_t groups) {
  if (axes.size() == 1)
    return convolve(x.unsqueeze(2), weight.unsqueeze(2), bias, {Axis{}, axes[0]}, groups).squeeze(2);
  if (axes.size() == 2) {
    const Size2 both{std::min(axes[0].before, axes[0].after), std::min(axes[1].before, axes[1].after)};
    const Shape rest{axes[1].before - both.w, axes[1].after - both.w, axes[0].before - both.h, axes[0].after - both.h};
    if (rest != Shape{0, 0, 0, 0}) x = pad(x, rest);
    return conv2d(x, weight, bias, {pair_of(axes, &Axis::stride), both, pair_of(axes, &Axis::dilation), groups});
  }
  const Axis depth = axes[0];
  axes.erase(axes.begin());
  x = padded_along(x, 2, depth.before, depth.after);
  Tensor total;
  for (std::int64_t tap = 0; tap < depth.kernel; ++tap) {
    const Tensor part = convolve(layers_as_batch(depth.under(x, 2, tap, depth.windows())), weight.select(2, tap),
                                 tap == 0 ? bias : Tensor(), axes, groups);
    total = tap == 0 ? part : total + part;
  }
  return batch_as_layers(total, x.size(0), depth.windows());
}

/// Here the axes' padding is cut from the result, and extends it if negative.
Tensor spread(const Tensor& x, const Tensor& weight, const Tensor& bias, Axes axes, std::int64_t groups) {
  if (axes.size() == 1) return spread(x.unsqueeze(2), weight.unsqueeze(2), bias, {Axis{}, axes[0]}, groups).squeeze(2);
  if (axes.size() == 2) {
    ConvTranspose2dOptions options{
        .stride = pair_of(axes, &Axis::stride), .groups = groups, .dilation = pair_of(axes, &Axis::dilation)};
    const auto is_usual = [](const Axis& axis) {
      return axis.before >= std::max<std::int64_t>(axis.after, 0) && axis.before - axis.after < axis.stride;
    };
    if (!is_usual(axes[0]) || !is_usual(axes[1]))
      return with_bias(pad(conv_transpose2d(x, weight, {}, options),
                           {-axes[1].before, -axes[1].after, -axes[0].before, -axes[0].after}),
                       bias);
    options.padding = pair_of(axes, &Axis::before);
    options.output_padding = {axes[0].before - axes[0].after, axes[1].before - axes[1].after};
    return conv_transpose2d(x, weight, bias, options);
  }
  const Axis depth = axes[0];
  axes.erase(axes.begin());
  Tensor total;
  for (std::int64_t tap = 0; tap < depth.kernel; ++tap) {
    const Tensor part =
        batch_as_layers(spread(layers_as_batch(x), weight.select(2, tap), {}, axes, groups), x.size(0), depth.size);
    Shape shape = part.shape();
    shape[2] = (depth.size - 1) * depth.stride + depth.extent();
    if (tap == 0) total = zeros(shape, {part.dtype(), part.device()});
    total = index_add(total, 2, arange(depth.size, part.device()) * depth.stride + tap * depth.dilation, part);
  }
  return with_bias(padded_along(total, 2, -depth.before, -depth.after), bias);
}

Function prepare_conv(Settings& settings) {
  return [sliding = Sliding(settings), groups = settings.integer("group", 1)](In in) {
    const Tensor x = in[0];
    return convolve(x, in.like(1, x), in.like(2, x), sliding.over(x, in.raw(1)), groups);
  };
}

Function prepare_conv_transpose(Settings& s) {
  return [sliding = Sliding(s), groups = s.integer("group", 1), extra = Sliding::list(s, "output_padding", 0),
          wanted = Sliding::list(s, "output_shape", 1)](In in) {
    const Tensor x = in[0];
    Axes axes = sliding.over(x, in.raw(1));
    check((extra.empty() || extra.size() == axes.size()) && (wanted.empty() || wanted.size() >= axes.size()),
          "its output_padding or output_shape does not suit an input of shape {}", x.shape());
    for (std::size_t d = 0; d < axes.size(); ++d) {
      Axis& axis = axes[d];
      const std::int64_t added = extra.empty() ? 0 : extra[d];
      const std::int64_t whole = (axis.size - 1) * axis.stride + axis.extent() + added;
      if (!wanted.empty() || sliding.auto_pad >= Sliding::AutoPad::upper)
        sliding.divide(axis,
                       whole - (wanted.empty() ? axis.size * axis.stride : wanted[wanted.size() - axes.size() + d]));
      axis.after -= added;
    }
    return spread(x, in.like(1, x), in.like(2, x), axes, groups);
  };
}

/// Whether Wick's own pooling takes these axes.
bool suits_pool2d(const Tensor& x, const Axes& axes) {
  const auto suits = [](const Axis& axis) { return axis.before == axis.after && axis.before <= axis.kernel / 2; };
  return axes.size() == 2 && is_floating_point(x.dtype()) && suits(axes[0]) && suits(axes[1]);
}

/// What each tap of an axis meets in `x`, which is padded with `filler`. A last window that overhangs meets `beyond`.
std::vector<Tensor> taps_of(const Tensor& x, std::int64_t dim, const Axis& axis, bool rounds_up, Scalar filler,
                            Scalar beyond) {
  const std::int64_t count = axis.windows(rounds_up);
  Tensor padded = padded_along(x, dim, axis.before, axis.after, filler);
  padded = padded_along(
      padded, dim, 0, std::max<std::int64_t>((count - 1) * axis.stride + axis.extent() - padded.size(dim), 0), beyond);
  std::vector<Tensor> taps;
  for (std::int64_t tap = 0; tap < axis.kernel; ++tap) taps.push_back(axis.under(padded, dim, tap, count));
  return taps;
}

/// Each element's number, with the pixels of a channel in row-major order or else in column-major order.
Tensor element_numbers(const Tensor& x, bool by_columns) {
  const Tensor numbers = arange(x.numel(), x.device());
  Shape order{0, 1};
  for (std::int64_t d = 2; d < x.dim(); ++d) order.push_back(by_columns ? x.dim() + 1 - d : d);
  return numbers.view(x.permute(order).shape()).permute(order);
}

Function prepare_max_pool(Settings& s) {
  return [sliding = Sliding(s), rounds_up = s.flag("ceil_mode"), by_columns = s.flag("storage_order"),
          locates = s.outputs > 1](In in) -> Results {
    Tensor x = in[0];
    const Axes axes = sliding.over(x, sliding.kernel);
    if (!locates && suits_pool2d(x, axes))
      return max_pool2d(
          x, pair_of(axes, &Axis::kernel),
          {pair_of(axes, &Axis::stride), pair_of(axes, &Axis::before), pair_of(axes, &Axis::dilation), rounds_up});
    Tensor places = locates ? element_numbers(x, by_columns) : Tensor();
    // From the last axis, so that the first of equals wins.
    for (std::int64_t dim = x.dim() - 1; dim >= 2; --dim) {
      const std::vector<Tensor> taps = taps_of(x, dim, axes[dim - 2], rounds_up, lowest(x.dtype()), lowest(x.dtype()));
      const std::vector<Tensor> own = locates ? taps_of(places, dim, axes[dim - 2], rounds_up, -1, -1) : taps;
      for (std::size_t tap = 0; tap < taps.size(); ++tap) {
        if (locates) places = tap == 0 ? own[0] : where((taps[tap] > x) | (places < 0), own[tap], places);
        x = tap == 0 ? taps[0] : maximum(x, taps[tap]);
      }
    }
    return std::vector{x, places};
  };
}

Function prepare_average_pool(Settings& s) {
  return [sliding = Sliding(s), rounds_up = s.flag("ceil_mode"), counts_padding = s.flag("count_include_pad")](In in) {
    Tensor x = in[0];
    const Axes axes = sliding.over(x, sliding.kernel);
    if (suits_pool2d(x, axes) && pair_of(axes, &Axis::dilation) == Size2(1))
      return avg_pool2d(x, pair_of(axes, &Axis::kernel),
                        {pair_of(axes, &Axis::stride), pair_of(axes, &Axis::before), rounds_up, counts_padding});
    const DType dtype = x.dtype();
    x = x.to(promote_types(dtype, DType::f32));
    for (std::int64_t dim = 2; dim < x.dim(); ++dim) {
      const auto sums = [&](const Tensor& values, int filler) {
        const std::vector<Tensor> taps = taps_of(values, dim, axes[dim - 2], rounds_up, filler, 0);
        Tensor total = taps[0];
        for (std::size_t tap = 1; tap < taps.size(); ++tap) total = total + taps[tap];
        return total;
      };
      Shape line = Shape::filled(x.shape().size(), 1);
      line[dim] = x.size(dim);
      x = sums(x, 0) / sums(ones(line, {x.dtype(), x.device()}), counts_padding ? 1 : 0);
    }
    return x.to(dtype);
  };
}

}  // namespace

void add_window_operators(Operators& table) {
  table.add("Conv", {.required = 2, .optional = 1, .weights = {1, 2}}, prepare_conv);
  table.add("ConvTranspose", {.required = 2, .optional = 1, .weights = {1, 2}}, prepare_conv_transpose);
  table.add("MaxPool", {.outputs = 2}, prepare_max_pool);
  table.add("AveragePool", {}, prepare_average_pool);
}

}  // namespace wick::onnx
