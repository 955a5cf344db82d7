#pragma once

#include <wick/autocast.h>
#include <wick/tensor.h>

namespace wick {

/// Statistics and long sums are computed in f32 or wider.
inline DType statistics_dtype(DType dtype) { return promote_types(dtype, DType::f32); }
inline Tensor widened(const Tensor& x) { return x.to(statistics_dtype(x.dtype())); }

/// The dtype of a result that autocast keeps in f32.
inline DType full_precision_dtype(const Tensor& x) {
  return is_floating_point(x.dtype()) && autocast_dtype(x.device()) ? statistics_dtype(x.dtype()) : x.dtype();
}

inline Tensor at_full_precision(const Tensor& x) { return x.to(full_precision_dtype(x)); }

}  // namespace wick
