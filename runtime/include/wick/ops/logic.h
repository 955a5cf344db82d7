#pragma once

#include <wick/ops/pointwise.h>

namespace wick {

// Comparisons give bool tensors.
WICK_API Tensor eq(const Operand& a, const Operand& b);
WICK_API Tensor ne(const Operand& a, const Operand& b);
WICK_API Tensor lt(const Operand& a, const Operand& b);
WICK_API Tensor le(const Operand& a, const Operand& b);
inline Tensor gt(const Operand& a, const Operand& b) { return lt(b, a); }
inline Tensor ge(const Operand& a, const Operand& b) { return le(b, a); }

inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }

// Logical on bool tensors, and bitwise on integers.
WICK_API Tensor operator&(const Operand& a, const Operand& b);
WICK_API Tensor operator|(const Operand& a, const Operand& b);
WICK_API Tensor operator^(const Operand& a, const Operand& b);
WICK_API Tensor operator~(const Tensor& x);

// These take any dtype, in which all but zero is true.
inline Tensor logical_and(const Tensor& a, const Tensor& b) { return a.to(DType::boolean) & b.to(DType::boolean); }
inline Tensor logical_or(const Tensor& a, const Tensor& b) { return a.to(DType::boolean) | b.to(DType::boolean); }
inline Tensor logical_xor(const Tensor& a, const Tensor& b) { return a.to(DType::boolean) ^ b.to(DType::boolean); }
inline Tensor logical_not(const Tensor& x) { return eq(x, false); }

WICK_API Tensor isnan(const Tensor& x);
WICK_API Tensor isinf(const Tensor& x);
WICK_API Tensor isfinite(const Tensor& x);

/// `a` where the bool `condition` holds, and `b` elsewhere.
WICK_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

/// `x` with `value` wherever the bool `mask`, which broadcasts to it, holds.
WICK_API Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);
WICK_API const Tensor& masked_fill_(const Tensor& x, const Tensor& mask, const Operand& value);

/// Replaces NaN and the infinities; the latter by the dtype's extremes unless told.
WICK_API Tensor nan_to_num(const Tensor& x, double nan = 0, std::optional<double> posinf = {},
                           std::optional<double> neginf = {});

/// Whether both have the same shape and elements.
WICK_API bool equal(const Tensor& a, const Tensor& b);

/// Whether `|a - b| <= atol + rtol * |b|`, for each element or for all.
WICK_API Tensor isclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);
WICK_API bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);

}  // namespace wick
