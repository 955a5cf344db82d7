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

/// Cross-correlates [N, C, H, W] or [C, H, W] with a weight of [out, C / groups, kh, kw]. The result is channels-last.
WICK_API Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                       const Conv2dOptions& options = {});

}  // namespace wick
