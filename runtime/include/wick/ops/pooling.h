#pragma once

#include <wick/ops/window.h>
#include <wick/tensor.h>

#include <optional>

namespace wick {

struct MaxPool2dOptions {
  std::optional<Size2> stride{};  ///< the kernel size unless given
  Size2 padding = 0;
  Size2 dilation = 1;
  bool ceil_mode = false;
};

struct AvgPool2dOptions {
  std::optional<Size2> stride{};  ///< the kernel size unless given
  Size2 padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

/// Of the ops "max_pool2d" and "avg_pool2d".
struct PoolAttributes {
  Window window;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

// Pooling takes [N, C, H, W] or [C, H, W], and its result is channels-last.
WICK_API Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPool2dOptions& options = {});
WICK_API Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPool2dOptions& options = {});

/// Averages over as many bins as `output_size` has.
WICK_API Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size);

}  // namespace wick
