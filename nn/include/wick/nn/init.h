#pragma once

#include <wick/tensor.h>

/// These overwrite a tensor without recording gradients, and return it.
namespace wick::nn::init {

enum class Nonlinearity { linear, sigmoid, tanh, relu, leaky_relu, selu };
enum class FanMode { fan_in, fan_out };

struct KaimingOptions {
  double a = 0;  ///< the slope of `leaky_relu`
  FanMode mode = FanMode::fan_in;
  Nonlinearity nonlinearity = Nonlinearity::leaky_relu;
};

WICK_API double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

WICK_API Tensor constant_(const Tensor& x, Scalar value);
inline Tensor zeros_(const Tensor& x) { return constant_(x, 0); }
inline Tensor ones_(const Tensor& x) { return constant_(x, 1); }
WICK_API Tensor eye_(const Tensor& x);
WICK_API Tensor uniform_(const Tensor& x, double low = 0, double high = 1);
WICK_API Tensor normal_(const Tensor& x, double mean = 0, double deviation = 1);

/// Normal draws that lie within [low, high].
WICK_API Tensor trunc_normal_(const Tensor& x, double mean = 0, double deviation = 1, double low = -2, double high = 2);

WICK_API Tensor xavier_uniform_(const Tensor& x, double gain = 1);
WICK_API Tensor xavier_normal_(const Tensor& x, double gain = 1);
WICK_API Tensor kaiming_uniform_(const Tensor& x, const KaimingOptions& options = {});
WICK_API Tensor kaiming_normal_(const Tensor& x, const KaimingOptions& options = {});

/// Orthonormal rows or columns, whichever are fewer, with all dimensions after the first as columns.
WICK_API Tensor orthogonal_(const Tensor& x, double gain = 1);

}  // namespace wick::nn::init
