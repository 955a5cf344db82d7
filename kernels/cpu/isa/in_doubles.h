#pragma once

#include "simd.h"

// For f32 functions that would lose digits on the way: these steps are good to 1e-10, which the last rounding hides.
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

/// For positive, finite numbers: as 2^n m for an m near 1, whose logarithm is the series of 2 atanh((m - 1) / (m + 1)).
WICK_INLINE Doubles binary_log(Doubles a) {
  const LongWords exponent = bits_of(a * Doubles(1.4142135623730951)) >> 52;
  const Doubles n = from_bits(exponent | bits_of(Doubles(0x1p52))) - Doubles(0x1p52 + 1023);
  const Doubles m = from_bits(bits_of(a) - ((exponent - 1023) << 52));
  const Doubles ratio = (m - Doubles(1)) / (m + Doubles(1));
  Doubles series(1.0 / 13);
  for (const double odd : {11, 9, 7, 5, 3, 1}) series = fma(series, ratio * ratio, Doubles(1 / odd));
  return fma(series, ratio * Doubles(2.8853900817779268), n);
}

/// For results that are then rounded to f32.
WICK_INLINE Doubles binary_exp(Doubles a) {
  const Doubles x = at_most(at_least(a, Doubles(-200)), Doubles(200));
  // Adding this rounds to a whole number n, and leaves the exponent's bits of 2^n at the end of the sum.
  const Doubles shifter(0x1.8p52 + 1023);
  const Doubles shifted = x + shifter;
  const Doubles rest = (x - (shifted - shifter)) * Doubles(0.69314718055994531);
  Doubles series(1.0 / 362880);
  for (const double factorial : {40320, 5040, 720, 120, 24, 6, 2, 1, 1})
    series = fma(series, rest, Doubles(1 / factorial));
  return series * from_bits(bits_of(shifted) << 52);
}

}  // namespace wick::cpu::WICK_ISA
