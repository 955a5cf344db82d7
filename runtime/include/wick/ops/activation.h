#pragma once

#include <wick/tensor.h>

namespace wick {

enum class GeluApproximation { none, tanh };

WICK_API Tensor relu(const Tensor& x);
WICK_API Tensor relu6(const Tensor& x);
WICK_API Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);

/// `leaky_relu` with one slope, or one for each channel of dimension 1.
WICK_API Tensor prelu(const Tensor& x, const Tensor& weight);
WICK_API Tensor elu(const Tensor& x, double alpha = 1);
WICK_API Tensor silu(const Tensor& x);
WICK_API Tensor gelu(const Tensor& x, GeluApproximation approximate = GeluApproximation::none);
WICK_API Tensor hardswish(const Tensor& x);
WICK_API Tensor hardsigmoid(const Tensor& x);
WICK_API Tensor mish(const Tensor& x);
WICK_API Tensor sigmoid(const Tensor& x);
WICK_API Tensor tanh(const Tensor& x);
WICK_API Tensor softplus(const Tensor& x);
WICK_API Tensor logsigmoid(const Tensor& x);

// These overwrite `x`.
WICK_API const Tensor& relu_(const Tensor& x);
WICK_API const Tensor& relu6_(const Tensor& x);
WICK_API const Tensor& leaky_relu_(const Tensor& x, double negative_slope = 0.01);
WICK_API const Tensor& silu_(const Tensor& x);
WICK_API const Tensor& hardswish_(const Tensor& x);

/// Of the ops "softmax" and "softmax_backward".
struct SoftmaxAttributes {
  std::size_t dim = 0;
  bool logarithm = false;

  /// Whether a row of nothing but -infinity gives zeros, as in attention, instead of NaN.
  bool allows_masked_rows = false;
};

/// `exp(x)`, scaled to sum to 1 along `dim`.
WICK_API Tensor softmax(const Tensor& x, std::int64_t dim);
WICK_API Tensor log_softmax(const Tensor& x, std::int64_t dim);

}  // namespace wick
