#pragma once

#include <wick/ops/window.h>
#include <wick/tensor.h>

namespace wick {

/// Also the attributes of the op "conv2d".
struct Conv2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  std::int64_t groups = 1;
};

struct Conv1dOptions {
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
};

struct ConvTranspose2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 output_padding = 0;
  std::int64_t groups = 1;
  Size2 dilation = 1;
};

/// Of the ops "conv_transpose2d" and "conv2d_weight_gradient": the convolution whose input's or weight's gradient
/// they compute, and the height and width of that.
struct ConvGradientAttributes {
  Conv2dOptions convolution;
  Size2 result;
};

/// Cross-correlates [N, C, H, W] or [C, H, W] with a weight of [out, C / groups, kh, kw]. The result is channels-last.
WICK_API Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                       const Conv2dOptions& options = {});

/// For [N, C, L] or [C, L], and a weight of [out, C / groups, k].
WICK_API Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                       const Conv1dOptions& options = {});

/// The gradient of `conv2d` for its input; the weight is [C, out / groups, kh, kw].
WICK_API Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                 const ConvTranspose2dOptions& options = {});

}  // namespace wick
