#pragma once

#include <wick/ops.h>

namespace wick {

inline constexpr double kLargestF16 = 65504;

/// A floating tensor as `dtype`, unless a value would overflow that: then, like any other tensor, as it is.
inline Tensor narrowed(const Tensor& tensor, DType dtype) {
  Tensor data = tensor.detach();
  if (!is_floating_point(data.dtype()) || data.dtype() == dtype) return data;
  if (dtype == DType::f16) {
    const Halved halved = to_half({&data, 1})[0];
    return halved.largest <= kLargestF16 ? halved.values : data;
  }
  const Tensor converted = data.to(dtype);
  return equal(isinf(converted), isinf(data)) ? converted : data;
}

}  // namespace wick
