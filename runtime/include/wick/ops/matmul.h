#pragma once

#include <wick/tensor.h>

namespace wick {

/// `x @ weight.T + bias`, for `x` of [..., in] and `weight` of [out, in].
WICK_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// The products of [batch, m, k] with [batch, k, n].
WICK_API Tensor bmm(const Tensor& a, const Tensor& b);

/// The matrix product, with PyTorch's rules for vectors and for broadcasting batches.
WICK_API Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace wick
