#pragma once

#include <wick/ops/pointwise.h>

namespace wick {

// These keep the dtype.
WICK_API Tensor abs(const Tensor& x);
WICK_API Tensor sign(const Tensor& x);
WICK_API Tensor floor(const Tensor& x);
WICK_API Tensor ceil(const Tensor& x);
WICK_API Tensor trunc(const Tensor& x);

/// Halves go to the even neighbour.
WICK_API Tensor round(const Tensor& x);
inline Tensor square(const Tensor& x) { return x * x; }

// These give f32 for integers.
WICK_API Tensor exp(const Tensor& x);
WICK_API Tensor expm1(const Tensor& x);
WICK_API Tensor log(const Tensor& x);
WICK_API Tensor log1p(const Tensor& x);
WICK_API Tensor log2(const Tensor& x);
WICK_API Tensor log10(const Tensor& x);
WICK_API Tensor sqrt(const Tensor& x);
WICK_API Tensor rsqrt(const Tensor& x);
WICK_API Tensor erf(const Tensor& x);
WICK_API Tensor sin(const Tensor& x);
WICK_API Tensor cos(const Tensor& x);
WICK_API Tensor tan(const Tensor& x);
WICK_API Tensor asin(const Tensor& x);
WICK_API Tensor acos(const Tensor& x);
WICK_API Tensor atan(const Tensor& x);
WICK_API Tensor atan2(const Operand& y, const Operand& x);
WICK_API Tensor sinh(const Tensor& x);
WICK_API Tensor cosh(const Tensor& x);
inline Tensor reciprocal(const Tensor& x) { return 1 / x; }

}  // namespace wick
