#pragma once

#include <wick/tensor.h>

#include <cstdint>
#include <optional>
#include <utility>

namespace wick {

/// One dimension, or several in braces. To a reduction, none means all.
struct Dims : Shape {
  Dims() = default;
  Dims(std::int64_t dim) : Shape{dim} {}
  Dims(std::initializer_list<std::int64_t> dims) : Shape(dims) {}
  Dims(const Shape& dims) : Shape(dims) {}
};

/// Of the reducing ops. Kernels always see outputs that keep the reduced dimensions.
struct ReductionAttributes {
  std::uint32_t dims = 0;  ///< bit `d` is set if dimension `d` is reduced
  DType dtype = DType::f32;

  bool reduces(std::size_t dim) const { return ((dims >> dim) & 1U) != 0; }
};

/// Of the op "cumsum".
struct ScanAttributes {
  std::size_t dim = 0;
  DType dtype = DType::f32;
  bool reversed = false;
};

/// Elements, and where they stood.
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

/// Integers and bools sum as i64, and 16-bit floats in f32.
WICK_API Tensor sum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
WICK_API Tensor prod(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
WICK_API Tensor mean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
WICK_API Tensor cumsum(const Tensor& x, std::int64_t dim);

/// Sums over the dimensions along which `shape` broadcasts to that of `x`.
WICK_API Tensor sum_to_size(const Tensor& x, const Shape& shape);

/// The largest element over `dims`; NaN if any is. Equal elements share the gradient.
WICK_API Tensor amax(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
WICK_API Tensor amin(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
inline Tensor max(const Tensor& x) { return amax(x); }
inline Tensor min(const Tensor& x) { return amin(x); }

/// The first index of the largest element along `dim`, or in the flattened tensor. NaN beats any number.
WICK_API Tensor argmax(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false);
WICK_API Tensor argmin(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false);
WICK_API ValuesAndIndices max(const Tensor& x, std::int64_t dim, bool keepdim = false);
WICK_API ValuesAndIndices min(const Tensor& x, std::int64_t dim, bool keepdim = false);

WICK_API Tensor any(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
WICK_API Tensor all(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

/// Divides by one less than the count if `unbiased`.
WICK_API Tensor var(const Tensor& x, const Dims& dims = {}, bool unbiased = true, bool keepdim = false);
WICK_API Tensor std(const Tensor& x, const Dims& dims = {}, bool unbiased = true, bool keepdim = false);

/// The vector norm of order `p`, which may be 0 or infinite.
WICK_API Tensor norm(const Tensor& x, double p = 2, const Dims& dims = {}, bool keepdim = false);
WICK_API Tensor logsumexp(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

}  // namespace wick
