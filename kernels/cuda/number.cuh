#pragma once

#include <wick/kernels/formulas.h>
#include <wick/kernels/scalars.h>

#include <cmath>

namespace wick::cuda {

/// The `V` of formulas.h for one thread's `float`, `double` or `std::int64_t`.
template <class T>
struct Number {
  /// Integers wrap around.
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

  Number() = default;

  template <class U>
  WICK_PORTABLE explicit Number(U number) : value(static_cast<T>(number)) {}

  friend WICK_PORTABLE Number operator+(Number a, Number b) { return Number(Wrapping(a.value) + Wrapping(b.value)); }
  friend WICK_PORTABLE Number operator-(Number a, Number b) { return Number(Wrapping(a.value) - Wrapping(b.value)); }
  friend WICK_PORTABLE Number operator*(Number a, Number b) { return Number(Wrapping(a.value) * Wrapping(b.value)); }
  friend WICK_PORTABLE Number operator/(Number a, Number b) { return Number(a.value / b.value); }
  friend WICK_PORTABLE Number operator-(Number a) { return Number(-Wrapping(a.value)); }
  friend WICK_PORTABLE Number operator&(Number a, Number b) { return Number(a.value & b.value); }
  friend WICK_PORTABLE Number operator|(Number a, Number b) { return Number(a.value | b.value); }
  friend WICK_PORTABLE Number operator^(Number a, Number b) { return Number(a.value ^ b.value); }
  friend WICK_PORTABLE bool operator<(Number a, Number b) { return a.value < b.value; }
  friend WICK_PORTABLE bool operator<=(Number a, Number b) { return a.value <= b.value; }
  friend WICK_PORTABLE bool operator==(Number a, Number b) { return a.value == b.value; }

  WICK_PORTABLE bool is_nan() const {
    if constexpr (std::is_integral_v<T>) {
      return false;
    } else {
      return std::isnan(value);
    }
  }

  friend WICK_PORTABLE Number select(bool condition, Number a, Number b) { return condition ? a : b; }
  friend WICK_PORTABLE Number max(Number a, Number b) { return a < b || b.is_nan() ? b : a; }
  friend WICK_PORTABLE Number min(Number a, Number b) { return b < a || b.is_nan() ? b : a; }
  friend WICK_PORTABLE Number abs(Number a) { return a <= Number(0) ? Number(0) - a : a; }

#define WICK_COMMON(function) \
  friend WICK_PORTABLE Number function(Number a) { return Number(std::function(a.value)); }
  WICK_COMMON(exp)
  WICK_COMMON(log)
  WICK_COMMON(sqrt)
  WICK_COMMON(tanh)
  WICK_COMMON(erf)
  WICK_COMMON(floor)
  WICK_COMMON(ceil)
  WICK_COMMON(rint)
#undef WICK_COMMON

  // Calls, since inlining these long functions would cost every formula registers.
#define WICK_RARE __device__ __attribute__((noinline)) Number
#define WICK_RARE_UNARY(function) \
  friend WICK_RARE function(Number a) { return Number(std::function(a.value)); }
  WICK_RARE_UNARY(expm1)
  WICK_RARE_UNARY(log1p)
  WICK_RARE_UNARY(log2)
  WICK_RARE_UNARY(log10)
  WICK_RARE_UNARY(sin)
  WICK_RARE_UNARY(cos)
  WICK_RARE_UNARY(tan)
  WICK_RARE_UNARY(asin)
  WICK_RARE_UNARY(acos)
  WICK_RARE_UNARY(atan)
  WICK_RARE_UNARY(sinh)
  WICK_RARE_UNARY(cosh)
  friend WICK_RARE atan2(Number y, Number x) { return Number(std::atan2(y.value, x.value)); }
  friend WICK_RARE pow(Number a, Number b) { return Number(power_of(a.value, b.value)); }
  friend WICK_RARE floor_divide(Number a, Number b) { return Number(Division<T>(a.value, b.value).quotient); }
  friend WICK_RARE floor_remainder(Number a, Number b) { return Number(Division<T>(a.value, b.value).remainder); }
#undef WICK_RARE_UNARY
#undef WICK_RARE

  T value;
};

/// A formula on plain numbers.
template <class Formula, class... T>
__device__ __forceinline__ auto evaluate(T... arguments) {
  return Formula::apply(Number<T>(arguments)...).value;
}

}  // namespace wick::cuda
