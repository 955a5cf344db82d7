#pragma once

#include <wick/tensor.h>

#include <optional>
#include <type_traits>

namespace wick {

/// An argument of a pointwise op: a tensor or a plain number. It refers to a tensor and does not own it.
class WICK_API Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar number) : number_(number) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) : number_(number) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  Scalar number() const { return number_; }

  /// The tensor, or the number as a CPU scalar that loses nothing which a tensor of `beside` could hold.
  Tensor as_tensor(DType beside) const;

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_ = 0;
};

WICK_API Tensor add(const Operand& a, const Operand& b);
WICK_API Tensor sub(const Operand& a, const Operand& b);
WICK_API Tensor mul(const Operand& a, const Operand& b);

/// True division: integers give f32.
WICK_API Tensor div(const Operand& a, const Operand& b);

// Python's `//` and `%`. Dividing an integer by zero is an error.
WICK_API Tensor floor_divide(const Operand& a, const Operand& b);
WICK_API Tensor remainder(const Operand& a, const Operand& b);

WICK_API Tensor pow(const Operand& base, const Operand& exponent);

/// The larger of each pair; NaN if either is.
WICK_API Tensor maximum(const Operand& a, const Operand& b);
WICK_API Tensor minimum(const Operand& a, const Operand& b);

/// Either bound may be `{}`.
WICK_API Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max = {});
WICK_API const Tensor& clamp_(const Tensor& x, const std::optional<Operand>& min,
                              const std::optional<Operand>& max = {});

/// `a + b * c`.
WICK_API Tensor addcmul(const Operand& a, const Operand& b, const Operand& c);

/// `start + weight * (end - start)`.
WICK_API Tensor lerp(const Tensor& start, const Operand& end, const Operand& weight);

WICK_API Tensor neg(const Tensor& x);

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator-(const Tensor& x) { return neg(x); }

// These write through `x`, so they work on a view: `x.slice(1, 0, 2) += y`.
WICK_API const Tensor& operator+=(const Tensor& x, const Operand& other);
WICK_API const Tensor& operator-=(const Tensor& x, const Operand& other);
WICK_API const Tensor& operator*=(const Tensor& x, const Operand& other);
WICK_API const Tensor& operator/=(const Tensor& x, const Operand& other);

/// `x += b * c`, in one pass.
WICK_API const Tensor& addcmul_(const Tensor& x, const Operand& b, const Operand& c);

}  // namespace wick
