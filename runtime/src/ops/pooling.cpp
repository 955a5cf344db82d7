#include <wick/backward.h>
#include <wick/grad_mode.h>
#include <wick/internal/arithmetic.h>
#include <wick/internal/check.h>
#include <wick/internal/precision.h>
#include <wick/ops.h>

#include "checks.h"

namespace wick {
namespace {

OutputSpecs infer_pool(const OpCall& call) {
  const auto& pool = call.attributes_as<PoolAttributes>();
  const Window& window = pool.window;
  check_images(call.op.name, call.inputs[0]);
  const TensorSpec output = windowed_output(call, window, call.inputs[0].size(1), pool.ceil_mode);
  check(window.padding.h <= window.kernel.h / 2 && window.padding.w <= window.kernel.w / 2,
        "{}: padding {} must be at most half the kernel size {}", call.op.name, window.padding, window.kernel);
  return {output};
}

OutputSpecs infer_pool_backward(const OpCall& call) {
  const TensorSpec& grad = call.inputs[0].spec();
  const Size2 size = call.attributes_as<PoolAttributes>().input_size;
  return {TensorSpec::channels_last({grad.shape[0], grad.shape[1], size.h, size.w}, grad.dtype, grad.device)};
}

/// Where the winning taps lie in their images.
Tensor positions_of(const Tensor& winners, const PoolAttributes& pool) {
  const Window& window = pool.window;
  const Tensor taps = winners.to(DType::i64);
  const auto coordinate = [&](const Tensor& windows, const Tensor& tap, std::int64_t Size2::*axis) {
    const Tensor position = windows * window.stride.*axis + tap * window.dilation.*axis - window.padding.*axis;
    return clamp(position, 0, pool.input_size.*axis - 1);  // padding wins where every pixel is -infinity
  };
  const Tensor y =
      coordinate(arange(taps.size(2), taps.device()).unsqueeze(1), floor_divide(taps, window.kernel.w), &Size2::h);
  return y * pool.input_size.w + coordinate(arange(taps.size(3), taps.device()), taps % window.kernel.w, &Size2::w);
}

constinit const Op kMaxPool2d{.name = "max_pool2d", .infer = infer_pool};

constinit const Op kMaxPool2dBackward{
    .name = "max_pool2d_backward",
    .infer = infer_pool_backward,
    .gradient =
        [](Backward& b) {
          const Tensor positions = positions_of(b.input(1), b.attributes_as<PoolAttributes>());
          b.set(0, gather(b.grad().flatten(2), 2, positions.flatten(2)).reshape(positions.shape()));
        },
    .keeps = {.inputs = {1}},
};

constinit const Op kMaxPool2dWithWinners{
    .name = "max_pool2d_with_winners",
    .infer =
        [](const OpCall& call) {
          OutputSpecs outputs = infer_pool(call);
          const Size2 kernel = call.attributes_as<PoolAttributes>().window.kernel;
          check(kernel.area() <= 1 << 24, "max_pool2d: a kernel of {} has more than the limit of 2^24 taps", kernel);
          outputs.push_back(outputs[0]);
          outputs[1].dtype = statistics_dtype(outputs[0].dtype);
          return outputs;
        },
    .gradient =
        [](Backward& b) {
          b.set(0, call_op(kMaxPool2dBackward, {b.grad(), b.output(1)}, b.attributes_as<PoolAttributes>()));
        },
    .keeps = {.outputs = {1}},
    .by_products = {1},
};

void avg_pool_gradient(Backward& b);

constinit const Op kAvgPool2d{.name = "avg_pool2d", .infer = infer_pool, .gradient = avg_pool_gradient};

constinit const Op kAvgPool2dBackward{
    .name = "avg_pool2d_backward",
    .infer = infer_pool_backward,
    .gradient = [](Backward& b) { b.set(0, call_op(kAvgPool2d, {b.grad()}, b.attributes_as<PoolAttributes>())); },
};

void avg_pool_gradient(Backward& b) {
  b.set(0, call_op(kAvgPool2dBackward, {b.grad()}, b.attributes_as<PoolAttributes>()));
}

Size2 image_size(std::string_view op, const Tensor& images) {
  check_images(op, images);
  return {images.size(2), images.size(3)};
}

PoolAttributes max_pool_attributes(const Tensor& images, Size2 kernel_size, const MaxPool2dOptions& options) {
  return {.window = {kernel_size, options.stride.value_or(kernel_size), options.padding, options.dilation},
          .ceil_mode = options.ceil_mode,
          .input_size = image_size("max_pool2d", images)};
}

/// The kernel that gives `output_size` bins, if they are all alike.
std::optional<Size2> even_bins(std::string_view op, const Tensor& images, Size2 output_size) {
  const Size2 size = image_size(op, images);
  check(output_size.h > 0 && output_size.w > 0, "{}: the output size {} must be positive", op, output_size);
  if (size.h % output_size.h != 0 || size.w % output_size.w != 0) return std::nullopt;
  return Size2(size.h / output_size.h, size.w / output_size.w);
}

/// The maxima of `bins` stretches of `dim`, which overlap where its size does not divide evenly.
Tensor bin_maxima(const Tensor& x, std::int64_t dim, std::int64_t bins) {
  std::vector<Tensor> maxima;
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    maxima.push_back(
        max(x.slice(dim, bin * x.size(dim) / bins, ceil_div((bin + 1) * x.size(dim), bins)), dim, true).values);
  }
  return cat(maxima, dim);
}

}  // namespace

Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPool2dOptions& options) {
  return with_batch_dim(x, [&](const Tensor& batch) {
    const Op& op = is_grad_enabled() && batch.requires_grad() ? kMaxPool2dWithWinners : kMaxPool2d;
    return call_op(op, {batch}, max_pool_attributes(batch, kernel_size, options));
  });
}

ValuesAndIndices max_pool2d_with_indices(const Tensor& x, Size2 kernel_size, const MaxPool2dOptions& options) {
  const Tensor batch = x.dim() == 3 ? x.unsqueeze(0) : x;
  const PoolAttributes pool = max_pool_attributes(batch, kernel_size, options);
  const OpOutputs outputs = dispatch({kMaxPool2dWithWinners, {&batch, 1}, pool});
  const Tensor positions = positions_of(outputs[1], pool);
  return x.dim() == 3 ? ValuesAndIndices{outputs[0][0], positions[0]} : ValuesAndIndices{outputs[0], positions};
}

Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPool2dOptions& options) {
  const Window window{kernel_size, options.stride.value_or(kernel_size), options.padding};
  return with_batch_dim(x, [&](const Tensor& batch) {
    return call_op(
        kAvgPool2d, {batch},
        PoolAttributes{window, options.ceil_mode, options.count_include_pad, image_size("avg_pool2d", batch)});
  });
}

Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size) {
  return with_batch_dim(x, [&](const Tensor& batch) {
    const std::optional<Size2> kernel = even_bins("adaptive_avg_pool2d", batch, output_size);
    if (output_size == Size2(1)) return mean(batch, {2, 3}, true).to(x.dtype());
    if (kernel) return avg_pool2d(batch, *kernel);
    return interpolate(batch.contiguous(MemoryFormat::channels_last),
                       {.size = {output_size.h, output_size.w}, .mode = InterpolateMode::area});
  });
}

Tensor adaptive_max_pool2d(const Tensor& x, Size2 output_size) {
  return with_batch_dim(x, [&](const Tensor& batch) {
    if (const std::optional<Size2> kernel = even_bins("adaptive_max_pool2d", batch, output_size))
      return max_pool2d(batch, *kernel);
    return bin_maxima(bin_maxima(batch, 3, output_size.w), 2, output_size.h).contiguous(MemoryFormat::channels_last);
  });
}

Tensor max_pool1d(const Tensor& x, std::int64_t kernel_size, const Pool1dOptions& options) {
  const MaxPool2dOptions planar{
      Size2(1, options.stride.value_or(kernel_size)), {0, options.padding}, 1, options.ceil_mode};
  return as_one_row("max_pool1d", x, [&](const Tensor& row) { return max_pool2d(row, {1, kernel_size}, planar); });
}

Tensor avg_pool1d(const Tensor& x, std::int64_t kernel_size, const Pool1dOptions& options) {
  const AvgPool2dOptions planar{
      Size2(1, options.stride.value_or(kernel_size)), {0, options.padding}, options.ceil_mode};
  return as_one_row("avg_pool1d", x, [&](const Tensor& row) { return avg_pool2d(row, {1, kernel_size}, planar); });
}

Tensor adaptive_avg_pool1d(const Tensor& x, std::int64_t output_size) {
  return as_one_row("adaptive_avg_pool1d", x, [&](const Tensor& row) {
    return adaptive_avg_pool2d(row, {1, output_size});
  });
}

}  // namespace wick
