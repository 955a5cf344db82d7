#pragma once

#include <wick/tensor.h>

namespace wick {

/// Also the attributes of the op "batch_norm".
struct BatchNormOptions {
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Normalises dimension 1 by the running statistics or, in training, by the batch's, which then update the running
/// ones. `weight` and `bias` may be undefined, and in training so may the running statistics.
WICK_API Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                           const Tensor& weight = {}, const Tensor& bias = {}, const BatchNormOptions& options = {});

/// `exp(x)`, scaled to sum to 1 along `dim`.
WICK_API Tensor softmax(const Tensor& x, std::int64_t dim);

}  // namespace wick
