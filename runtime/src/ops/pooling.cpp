#include <wick/dispatch.h>
#include <wick/internal/arithmetic.h>
#include <wick/internal/check.h>
#include <wick/ops/join.h>
#include <wick/ops/pooling.h>
#include <wick/ops/reduction.h>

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

constinit const Op kMaxPool2d{.name = "max_pool2d", .infer = infer_pool};
constinit const Op kAvgPool2d{.name = "avg_pool2d", .infer = infer_pool};

Tensor pool(const Op& op, const Tensor& x, const PoolAttributes& attributes) {
  return with_batch_dim(x, [&](const Tensor& batch) { return call_op(op, {batch}, attributes); });
}

/// Means over `bins` stretches of `dim`, which overlap where its size does not divide evenly.
Tensor bin_means(const Tensor& x, std::int64_t dim, std::int64_t bins) {
  std::vector<Tensor> means;
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    means.push_back(mean(x.slice(dim, bin * x.size(dim) / bins, ceil_div((bin + 1) * x.size(dim), bins)), {dim}, true));
  }
  return cat(means, dim);
}

constinit const Op kAdaptiveAvgPool2d{
    .name = "adaptive_avg_pool2d",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const Tensor& x = call.inputs[0];
      const auto size = call.attributes_as<Size2>();
      check_images(call.op.name, x);
      check(size.h > 0 && size.w > 0, "adaptive_avg_pool2d: the output size {} must be positive", size);
      return {
          TensorSpec::channels_last({x.size(0), x.size(1), size.h, size.w}, common_floating_dtype(call), x.device())};
    },
    .decompose = [](const OpCall& call) -> OpOutputs {
      const Tensor& x = call.inputs[0];
      const auto size = call.attributes_as<Size2>();
      if (size == Size2(1)) return {mean(x, {2, 3}, true)};
      if (x.size(2) % size.h == 0 && x.size(3) % size.w == 0)
        return {avg_pool2d(x, {x.size(2) / size.h, x.size(3) / size.w})};
      const Tensor wide = x.to(promote_types(x.dtype(), DType::f32));
      return {bin_means(bin_means(wide, 2, size.h), 3, size.w).to(x.device(), x.dtype(), MemoryFormat::channels_last)};
    },
};

}  // namespace

Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPool2dOptions& options) {
  const Window window{kernel_size, options.stride.value_or(kernel_size), options.padding, options.dilation};
  return pool(kMaxPool2d, x, {.window = window, .ceil_mode = options.ceil_mode});
}

Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPool2dOptions& options) {
  const Window window{kernel_size, options.stride.value_or(kernel_size), options.padding};
  return pool(kAvgPool2d, x, {window, options.ceil_mode, options.count_include_pad});
}

Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size) {
  return with_batch_dim(x, [&](const Tensor& batch) { return call_op(kAdaptiveAvgPool2d, {batch}, output_size); });
}

}  // namespace wick
