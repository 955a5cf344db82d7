#pragma once

#include "simd.h"

// The steps of f64's exponential and logarithm, and of f32 functions that would lose digits on the way.
namespace wick::cpu::WICK_ISA {

using Doubles = Vec<double>;
using LongWords = std::uint64_t __attribute__((vector_size(sizeof(Doubles::Packet))));

WICK_INLINE LongWords bits_of(Doubles a) { return reinterpret_cast<LongWords>(a.packet); }
WICK_INLINE Doubles from_bits(LongWords bits) { return Doubles::of(reinterpret_cast<Doubles::Packet>(bits)); }

/// `function(a, b)`, for each half of the lanes.
template <class Function>
WICK_INLINE Floats in_doubles(Floats a, Floats b, const Function& function) {
  using Whole = float __attribute__((vector_size(sizeof(Floats::Packet))));
  using Half = float __attribute__((vector_size(sizeof(Floats::Packet) / 2)));
  using Wide = double __attribute__((vector_size(sizeof(Doubles::Packet))));
  return [&]<int... I>(std::integer_sequence<int, I...>) WICK_INLINED {
    const auto half = [&]<int First>(std::integral_constant<int, First>) WICK_INLINED {
      const auto widened = [](Floats values) WICK_INLINED {
        const auto all = reinterpret_cast<Whole>(values.packet);
        const Half part = __builtin_shufflevector(all, all, (First + I)...);
        return Doubles::of(reinterpret_cast<Doubles::Packet>(__builtin_convertvector(part, Wide)));
      };
      return __builtin_convertvector(reinterpret_cast<Wide>(function(widened(a), widened(b)).packet), Half);
    };
    const Half low = half(std::integral_constant<int, 0>{});
    const Half high = half(std::integral_constant<int, Doubles::lanes>{});
    return Floats::of(
        reinterpret_cast<Floats::Packet>(__builtin_shufflevector(low, high, I..., (Doubles::lanes + I)...)));
  }
  (std::make_integer_sequence<int, Doubles::lanes>{});
}

/// A positive, normal number as 2^n m, for an m within a factor of the root of 2 from 1.
template <class T>
struct Factored {
  Vec<T> n;
  Vec<T> m;
};

WICK_INLINE Factored<double> factored(Doubles a) {
  const LongWords exponent = (bits_of(a) + (bits_of(Doubles(1)) - bits_of(Doubles(0.70710678118654752)))) >> 52;
  return {from_bits(exponent | bits_of(Doubles(0x1p52))) - Doubles(0x1p52 + 1023),
          from_bits(bits_of(a) - ((exponent - 1023) << 52))};
}

/// By the series of 2 atanh((m - 1) / (m + 1)), up to this power.
template <int LastPower>
WICK_INLINE Doubles log_near_one(Doubles m) {
  const Doubles excess = m - Doubles(1);
  const Doubles ratio = excess / (m + Doubles(1));
  Doubles series(2.0 / LastPower);
  WICK_UNROLL
  for (int odd = LastPower - 2; odd > 1; odd -= 2) series = fma(series, ratio * ratio, Doubles(2.0 / odd));
  return fma(ratio, series * (ratio * ratio) - excess, excess);
}

/// By its series, up to this power.
template <int LastPower>
WICK_INLINE Doubles exp_near_zero(Doubles a) {
  double factorial = 1;
  WICK_UNROLL
  for (int power = 2; power <= LastPower; ++power) factorial *= power;
  Doubles series(1 / factorial);
  WICK_UNROLL
  for (int power = LastPower; power > 0; --power) series = fma(series, a, Doubles(1 / (factorial /= power)));
  return series;
}

/// Adding this rounds to a whole number n, and leaves the exponent's bits of 2^n at the end of the sum.
inline constexpr double kShifter = 0x1.8p52 + 1023;

WICK_INLINE Doubles power_of_two(Doubles shifted) { return from_bits(bits_of(shifted) << 52); }

// These two are good to 1e-10, which a rounding to f32 hides. The first takes positive, finite numbers.
WICK_INLINE Doubles binary_log(Doubles a) {
  const Factored<double> parts = factored(a);
  return fma(log_near_one<13>(parts.m), Doubles(1.4426950408889634), parts.n);
}

WICK_INLINE Doubles binary_exp(Doubles a) {
  const Doubles x = at_most(at_least(a, Doubles(-200)), Doubles(200));
  const Doubles shifted = x + Doubles(kShifter);
  return exp_near_zero<9>((x - (shifted - Doubles(kShifter))) * Doubles(0.69314718055994531)) * power_of_two(shifted);
}

}  // namespace wick::cpu::WICK_ISA
