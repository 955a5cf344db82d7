#pragma once

#include <wick/op.h>
#include <wick/ops/window.h>

namespace wick {

/// The floating dtype that all of a call's inputs must share.
DType common_floating_dtype(const OpCall& call);

/// Checks an optional bias against the weight's first dimension.
void check_bias(std::string_view op, const Tensor& bias, const Tensor& weight);

/// The channels-last result of sliding `window` over `x`, an NCHW tensor.
TensorSpec windowed_output(const OpCall& call, const Window& window, std::int64_t channels, bool ceil_mode = false);

/// Applies `op` to [N, C, H, W], or to [C, H, W] as a batch of one.
template <class Function>
Tensor with_batch_dim(const Tensor& x, const Function& op) {
  return x.dim() == 3 ? op(x.unsqueeze(0)).squeeze(0) : op(x);
}

/// Checks that `x` is a batch of images.
void check_images(std::string_view op, const Tensor& x);

}  // namespace wick
