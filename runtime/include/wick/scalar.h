#pragma once

#include <wick/dtype.h>

#include <cstdint>
#include <type_traits>

namespace wick {

/// A plain number as an op's argument. Only its kind (bool, integer, floating) takes part in type promotion.
class Scalar {
 public:
  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr Scalar(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      real_ = static_cast<double>(value);
    } else {
      dtype_ = std::is_same_v<T, bool> ? DType::boolean : DType::i64;
      integer_ = static_cast<std::int64_t>(value);
    }
  }

  /// `boolean`, `i64` or `f64`.
  constexpr DType dtype() const { return dtype_; }

  template <class T>
  constexpr T as() const {
    return dtype_ == DType::f64 ? static_cast<T>(real_) : static_cast<T>(integer_);
  }

 private:
  DType dtype_ = DType::f64;
  double real_ = 0;
  std::int64_t integer_ = 0;
};

}  // namespace wick
