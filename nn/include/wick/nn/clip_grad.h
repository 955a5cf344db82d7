#pragma once

#include <wick/tensor.h>

#include <vector>

namespace wick::nn {

/// Scales the parameters' gradients down until their joint norm is at most `max_norm`, and returns the norm they had.
WICK_API Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type = 2,
                                bool error_if_nonfinite = false);

/// Clamps each element of the parameters' gradients to within `limit` of zero.
WICK_API void clip_grad_value_(const std::vector<Tensor>& parameters, double limit);

}  // namespace wick::nn
