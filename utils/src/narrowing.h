#pragma once

#include <wick/ops.h>

#include <cmath>

namespace wick {

inline constexpr double kLargestF16 = 65504;
inline constexpr double kSmallestNormalF16 = 0x1p-14;

inline double largest_finite_magnitude(const Tensor& tensor) {
  if (tensor.numel() == 0) return 0;
  const Tensor data = tensor.detach();
  const double largest = std::max(amax(data).item<double>(), -amin(data).item<double>());
  return std::isfinite(largest) ? largest : amax(abs(nan_to_num(data, 0, 0, 0))).item<double>();
}

/// A floating tensor as `dtype`, unless a value would overflow that: then, like any other tensor, as it is.
inline Tensor narrowed(const Tensor& tensor, DType dtype) {
  constexpr double largest_bf16 = 0x1.fep127;
  if (!is_floating_point(tensor.dtype()) || tensor.dtype() == dtype) return tensor.detach();
  const bool fits =
      size_of(dtype) > 2 || largest_finite_magnitude(tensor) <= (dtype == DType::f16 ? kLargestF16 : largest_bf16);
  return fits ? tensor.detach().to(dtype) : tensor.detach();
}

}  // namespace wick
