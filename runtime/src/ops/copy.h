#pragma once

#include <wick/op.h>

namespace wick {

/// Copies its input to the dtype, device and layout of its attribute, a `TensorSpec` of the same shape.
extern const Op kCopy;

/// `value` as a CPU scalar of bool, i64, f32 or f64.
Tensor scalar_tensor(Scalar value, DType dtype);

}  // namespace wick
