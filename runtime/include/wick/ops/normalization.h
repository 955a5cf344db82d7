#pragma once

#include <wick/ops/reduction.h>

#include <optional>

namespace wick {

/// Also the attributes of the op "batch_norm".
struct BatchNormOptions {
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Of the ops "layer_norm" and "layer_norm_backward", which work on the last dimension.
struct LayerNormAttributes {
  double eps = 1e-5;
  bool centers = true;  ///< false for `rms_norm`
};

// In all of these `weight` and `bias` may be undefined, and f32 for a 16-bit input. Statistics are in f32 or wider.

/// Normalises dimension 1 by the running statistics or, in training, by the batch's, which then update the running
/// ones. In training those may be undefined.
WICK_API Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                           const Tensor& weight = {}, const Tensor& bias = {}, const BatchNormOptions& options = {});

/// Normalises each sample of [N, C, ...] over each of `groups` groups of channels.
WICK_API Tensor group_norm(const Tensor& x, std::int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                           double eps = 1e-5);

/// Normalises over the last dimensions, which have `shape`.
WICK_API Tensor layer_norm(const Tensor& x, const Dims& shape, const Tensor& weight = {}, const Tensor& bias = {},
                           double eps = 1e-5);

/// Divides by the root mean square of the last dimensions. `eps` is that of f32 or f64 unless given.
WICK_API Tensor rms_norm(const Tensor& x, const Dims& shape, const Tensor& weight = {}, std::optional<double> eps = {});

/// Divides by the norm along `dim`, or by `eps` if that is larger.
WICK_API Tensor normalize(const Tensor& x, double p = 2, std::int64_t dim = 1, double eps = 1e-12);
WICK_API Tensor cosine_similarity(const Tensor& a, const Tensor& b, std::int64_t dim = 1, double eps = 1e-8);

}  // namespace wick
