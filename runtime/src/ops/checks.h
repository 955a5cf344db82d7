#pragma once

#include <wick/op.h>
#include <wick/ops/window.h>

namespace wick {

/// The floating dtype that all of a call's inputs must share.
DType common_floating_dtype(const OpCall& call);

/// Checks an optional bias against the channels that a weight produces.
void check_bias(std::string_view op, const Tensor& bias, const Tensor& weight, std::int64_t channels);

/// A norm's parameter has its input's dtype, though 16-bit floats and f32 may mix.
void check_parameter_dtype(std::string_view op, const Tensor& x, const Tensor& parameter);

void check_window(std::string_view op, const Window& window);

/// An uninitialised result for a composite to fill; a placeholder if an input is one.
Tensor empty_result(const OpCall& call, const TensorSpec& spec);

/// A vector of one value per channel, shaped to broadcast against `x`.
Tensor per_channel(const Tensor& values, const Tensor& x);

/// The dimensions before a tensor's last two.
inline Shape batch_shape(const Tensor& x) { return Shape(std::span(x.shape().data(), x.shape().size() - 2)); }

inline Shape with_matrix(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

/// The channels-last result of sliding `window` over `x`, an NCHW tensor.
TensorSpec windowed_output(const OpCall& call, const Window& window, std::int64_t channels, bool ceil_mode = false);

/// Applies `op` to [N, C, H, W], or to [C, H, W] as a batch of one.
template <class Function>
Tensor with_batch_dim(const Tensor& x, const Function& op) {
  return x.dim() == 3 ? op(x.unsqueeze(0)).squeeze(0) : op(x);
}

void check_sequences(std::string_view op, const Tensor& x);

/// Applies an op on images to [N, C, L] or [C, L], as images of one row.
template <class Function>
Tensor as_one_row(std::string_view name, const Tensor& x, const Function& op) {
  check_sequences(name, x);
  return op(x.unsqueeze(-2)).squeeze(-2);
}

/// Checks that `x` is a batch of images.
void check_images(std::string_view op, const Tensor& x);

}  // namespace wick
