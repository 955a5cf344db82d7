#pragma once

#include <wick/tensor.h>

#include <type_traits>
#include <utility>

namespace wick {

/// An argument of a pointwise op: a tensor or a plain number. It refers to a tensor and does not own it.
class WICK_API Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar number) : number_(number) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) : number_(number) {}

  bool is_f64_tensor() const { return tensor_ != nullptr && tensor_->dtype() == DType::f64; }

  /// The tensor, or the number as a CPU scalar; a real number becomes f64 if `wide`, else f32.
  Tensor as_tensor(bool wide) const;

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_ = 0;
};

WICK_API Tensor add(const Operand& a, const Operand& b);
WICK_API Tensor sub(const Operand& a, const Operand& b);
WICK_API Tensor mul(const Operand& a, const Operand& b);

/// True division: integers give f32.
WICK_API Tensor div(const Operand& a, const Operand& b);

/// The larger of each pair; NaN if either is.
WICK_API Tensor maximum(const Operand& a, const Operand& b);
WICK_API Tensor minimum(const Operand& a, const Operand& b);

/// `a + b * c`.
WICK_API Tensor addcmul(const Operand& a, const Operand& b, const Operand& c);

WICK_API Tensor neg(const Tensor& x);
WICK_API Tensor abs(const Tensor& x);
WICK_API Tensor exp(const Tensor& x);
WICK_API Tensor log(const Tensor& x);
WICK_API Tensor sqrt(const Tensor& x);
WICK_API Tensor rsqrt(const Tensor& x);
WICK_API Tensor tanh(const Tensor& x);
WICK_API Tensor sigmoid(const Tensor& x);
WICK_API Tensor relu(const Tensor& x);
WICK_API Tensor silu(const Tensor& x);

/// `relu` in place.
WICK_API const Tensor& relu_(const Tensor& x);

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator-(const Tensor& x) { return neg(x); }

// These write through `x`, so they work on a view: `x.slice(1, 0, 2) += y`.
WICK_API const Tensor& operator+=(const Tensor& x, const Operand& other);
WICK_API const Tensor& operator-=(const Tensor& x, const Operand& other);
WICK_API const Tensor& operator*=(const Tensor& x, const Operand& other);
WICK_API const Tensor& operator/=(const Tensor& x, const Operand& other);

}  // namespace wick
