#pragma once

#include <wick/tensor.h>

#include <cstdint>
#include <optional>

namespace wick {

/// Of the ops "sum", "amax", "amin" and "argmax". Kernels always see an output that keeps the reduced dimensions.
struct ReductionAttributes {
  std::uint32_t dims = 0;  ///< bit `d` is set if dimension `d` is reduced
  DType dtype = DType::f32;

  bool reduces(std::size_t dim) const { return ((dims >> dim) & 1U) != 0; }
};

/// The sum over `dims`, or over all if none is given. Integers and bools sum as i64, and 16-bit floats in f32.
WICK_API Tensor sum(const Tensor& x, const Shape& dims = {}, bool keepdim = false);
WICK_API Tensor mean(const Tensor& x, const Shape& dims = {}, bool keepdim = false);

/// The largest element over `dims`; NaN if any is.
WICK_API Tensor amax(const Tensor& x, const Shape& dims = {}, bool keepdim = false);
WICK_API Tensor amin(const Tensor& x, const Shape& dims = {}, bool keepdim = false);

/// The first index of the largest element along `dim`, or in the flattened tensor. NaN counts as largest.
WICK_API Tensor argmax(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false);

}  // namespace wick
