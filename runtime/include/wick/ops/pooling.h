#pragma once

#include <wick/ops/reduction.h>
#include <wick/ops/window.h>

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

struct Pool1dOptions {
  std::optional<std::int64_t> stride{};  ///< the kernel size unless given
  std::int64_t padding = 0;
  bool ceil_mode = false;
};

/// Of the pooling ops. "max_pool2d_with_winners" also gives the number of each window's winning tap, in f32 or f64,
/// which "max_pool2d_backward" takes after the output's gradient.
struct PoolAttributes {
  Window window;
  bool ceil_mode = false;
  bool count_include_pad = true;
  Size2 input_size{};
};

// Pooling takes [N, C, H, W] or [C, H, W], and its result is channels-last.
WICK_API Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPool2dOptions& options = {});
WICK_API Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPool2dOptions& options = {});

/// With each winner's row-major position in its image.
WICK_API ValuesAndIndices max_pool2d_with_indices(const Tensor& x, Size2 kernel_size,
                                                  const MaxPool2dOptions& options = {});

// These pool over as many bins as `output_size` has.
WICK_API Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size);
WICK_API Tensor adaptive_max_pool2d(const Tensor& x, Size2 output_size);

// For [N, C, L] or [C, L].
WICK_API Tensor max_pool1d(const Tensor& x, std::int64_t kernel_size, const Pool1dOptions& options = {});
WICK_API Tensor avg_pool1d(const Tensor& x, std::int64_t kernel_size, const Pool1dOptions& options = {});
WICK_API Tensor adaptive_avg_pool1d(const Tensor& x, std::int64_t output_size);

}  // namespace wick
