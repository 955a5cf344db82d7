#pragma once

#include <wick/tensor.h>

#include <string_view>
#include <vector>

namespace wick {

/// `x @ weight.T + bias`, for `x` of [..., in] and `weight` of [out, in].
WICK_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// The products of [batch, m, k] with [batch, k, n].
WICK_API Tensor bmm(const Tensor& a, const Tensor& b);

/// The matrix product, with PyTorch's rules for vectors and for broadcasting batches.
WICK_API Tensor matmul(const Tensor& a, const Tensor& b);

/// `matmul` for two matrices, and for two vectors.
WICK_API Tensor mm(const Tensor& a, const Tensor& b);
WICK_API Tensor dot(const Tensor& a, const Tensor& b);
WICK_API Tensor outer(const Tensor& a, const Tensor& b);

/// `beta * addend + alpha * (a @ b)`, for matrices and for batches of them. If `beta` is 0, `addend` is not read.
WICK_API Tensor addmm(const Tensor& addend, const Tensor& a, const Tensor& b, double beta = 1, double alpha = 1);
WICK_API Tensor baddbmm(const Tensor& addend, const Tensor& a, const Tensor& b, double beta = 1, double alpha = 1);

/// Einstein summation, such as "bhqd,bhkd->bhqk", with "..." and repeated letters. Operands meet from left to right.
WICK_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace wick
