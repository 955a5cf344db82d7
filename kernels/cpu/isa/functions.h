#pragma once

#include <wick/kernels/scalars.h>

#include <limits>
#include <unsupported/Eigen/SpecialFunctions>

#include "in_doubles.h"

// The functions that formulas call. Most have vector forms for f32. f64 serves as a reference, so it takes
// the C library's, which are right to the last digit.
namespace wick::cpu::WICK_ISA {

#define WICK_LANEWISE(function)                                     \
  WICK_INLINE Vec<double> function(Vec<double> a) {                 \
    return a.map([](double x) { return __builtin_##function(x); }); \
  }

WICK_LANEWISE(exp)
WICK_LANEWISE(expm1)
WICK_LANEWISE(log)
WICK_LANEWISE(log1p)
WICK_LANEWISE(log2)
WICK_LANEWISE(log10)
WICK_LANEWISE(tanh)
WICK_LANEWISE(erf)
WICK_LANEWISE(sin)
WICK_LANEWISE(cos)
WICK_LANEWISE(floor)
WICK_LANEWISE(ceil)
WICK_LANEWISE(rint)
WICK_LANEWISE(tan)
WICK_LANEWISE(asin)
WICK_LANEWISE(acos)
WICK_LANEWISE(atan)
WICK_LANEWISE(sinh)
WICK_LANEWISE(cosh)

#undef WICK_LANEWISE

WICK_INLINE Floats floor(Floats a) { return Floats::of(packets::pfloor(a.packet)); }
WICK_INLINE Floats ceil(Floats a) { return Floats::of(packets::pceil(a.packet)); }
WICK_INLINE Floats rint(Floats a) { return Floats::of(packets::print(a.packet)); }
WICK_INLINE Floats sin(Floats a) { return Floats::of(packets::psin_float(a.packet)); }
WICK_INLINE Floats cos(Floats a) { return Floats::of(packets::pcos_float(a.packet)); }
WICK_INLINE Floats tanh(Floats a) { return Floats::of(packets::ptanh(a.packet)); }

/// As 2^n e^r for a small r, to two ulp, in half of Eigen's instructions: SiLU and softmax are little else. Results
/// below 2e-38 are zero.
WICK_INLINE Floats exp(Floats a) {
  const Floats x = at_most(at_least(a, Floats(-87.5F)), Floats(89));
  // Adding this rounds to a whole number, and leaves the exponent's bits of 2^(n - 1) at the end of the sum.
  const Floats shifter(0x1.8p23F + 126);
  const Floats shifted = fma(x, Floats(1.44269504F), shifter);
  const Floats n = shifted - shifter;
  const Floats r = fma(n, Floats(2.12194440e-4F), fma(n, Floats(-0.693359375F), x));
  Floats doubled(2 * 0.00829029F);
  for (const float coefficient : {0.041898113F, 0.16667637F, 0.49999148F, 0.9999997F, 1.0F})
    doubled = fma(doubled, r, Floats(2 * coefficient));
  return doubled * Floats::of(reinterpret_cast<Floats::Packet>(reinterpret_cast<Words>(shifted.packet) << 23));
}

/// Eigen takes subnormal numbers for the smallest normal one, so they are scaled up by 2^24 first.
WICK_INLINE Floats log(Floats a) {
  const Floats tiny = a < Floats(0x1p-126F);
  return Floats::of(packets::plog(select(tiny, a * Floats(0x1p24F), a).packet)) - (tiny & Floats(24 * 0.69314718F));
}

// These two correct for the rounding of the number near 1 that they pass through, as Kahan does.
WICK_INLINE Floats log1p(Floats a) {
  const Floats sum = a + Floats(1);
  const Floats corrected = log(sum) * select(a < Floats(1e8F), a / (sum - Floats(1)), Floats(1));
  return select(sum == Floats(1), a, corrected);
}

WICK_INLINE Floats expm1(Floats a) {
  const Floats power = exp(a);
  const Floats corrected = (power - Floats(1)) * select(abs(a) < Floats(1), a / log(power), Floats(1));
  return select(power == Floats(1), a, corrected);
}

/// Exactly 1 or -1 in the tails, where GELU multiplies what is left by a large number.
WICK_INLINE Floats erf(Floats a) {
  const Floats inner = Floats::of(packets::generic_fast_erf_float(a.packet));
  return select(abs(a) < Floats(3.9F), inner, min(max(a, Floats(-1)), Floats(1)));
}

WICK_INLINE Floats with_sign_of(Floats magnitude, Floats a) { return magnitude | (a & Floats(-0.0F)); }

WICK_INLINE Floats tan(Floats a) { return sin(a) / cos(a); }

/// A polynomial for the first octant, which is then mirrored into place.
WICK_INLINE Floats atan2(Floats y, Floats x) {
  constexpr float right_angle = 1.57079633F;
  const Floats longer = max(abs(x), abs(y));
  // Two infinities lie on the diagonal, and two zeros on the axis.
  const Floats slope = select(abs(x) == abs(y), (Floats(0) < longer) & Floats(1), min(abs(x), abs(y)) / longer);
  Floats series(0.00292068045F);
  for (const float coefficient :
       {-0.0163678829F, 0.0432117916F, -0.0755220885F, 0.106660023F, -0.142110548F, 0.199937728F, -0.333331527F})
    series = fma(series, slope * slope, Floats(coefficient));
  Floats angle = fma(series * (slope * slope), slope, slope);
  angle = select(abs(x) < abs(y), Floats(right_angle) - angle, angle);
  return with_sign_of(select(with_sign_of(Floats(1), x) < Floats(0), Floats(2 * right_angle) - angle, angle), y);
}

WICK_INLINE Vec<double> atan2(Vec<double> y, Vec<double> x) {
  return y.map(x, [](double a, double b) { return __builtin_atan2(a, b); });
}

WICK_INLINE Floats atan(Floats a) { return atan2(a, Floats(1)); }
WICK_INLINE Floats asin(Floats a) { return atan2(a, sqrt((Floats(1) - a) * (Floats(1) + a))); }
WICK_INLINE Floats acos(Floats a) { return atan2(sqrt((Floats(1) - a) * (Floats(1) + a)), a); }

// These two go through half the argument, since they overflow a little later than `exp`.
WICK_INLINE Floats cosh(Floats a) {
  const Floats root = exp(abs(a) * Floats(0.5F));
  return fma(root * Floats(0.5F), root, Floats(0.5F) / (root * root));
}

WICK_INLINE Floats sinh(Floats a) {
  const Floats root = exp(abs(a) * Floats(0.5F));
  Floats series(1.0F / 362880);
  for (const float coefficient : {1.0F / 5040, 1.0F / 120, 1.0F / 6}) series = fma(series, a * a, Floats(coefficient));
  const Floats large = fma(root * Floats(0.5F), root, Floats(-0.5F) / (root * root));
  return select(abs(a) < Floats(1), fma(series * (a * a), a, a), with_sign_of(large, a));
}

WICK_INLINE bool holds_in_all_lanes(Floats mask) { return packets::predux((mask & Floats(1)).packet) == Floats::lanes; }

/// Powers of the base give whole numbers.
WICK_INLINE Floats log_to_base(Floats a, double log_of_two) {
  const Floats regular =
      in_doubles(a, a, [&](Doubles x, Doubles /*same*/) WICK_INLINED { return binary_log(x) * Doubles(log_of_two); });
  const Floats infinity(std::numeric_limits<float>::infinity());
  return select(Floats(0) < a, select(a < infinity, regular, a),
                select(a == Floats(0), -infinity, Floats(__builtin_nanf(""))));
}

WICK_INLINE Floats log2(Floats a) { return log_to_base(a, 1); }
WICK_INLINE Floats log10(Floats a) { return log_to_base(a, 0.30102999566398120); }

template <class T>
WICK_INLINE Vec<T> pow(Vec<T> base, Vec<T> exponent) {
  if constexpr (std::is_same_v<T, float>) {
    const Floats infinity(std::numeric_limits<float>::infinity());
    // A positive power of zero is zero; otherwise signs and limits are left to the C library.
    const Floats vanishes = (with_sign_of(Floats(1), base) == Floats(1)) & (base == Floats(0)) & (Floats(0) < exponent);
    if (holds_in_all_lanes(vanishes | ((Floats(0) < base) & (base < infinity) & (abs(exponent) < infinity)))) {
      return select(vanishes, base, in_doubles(base, exponent, [](Doubles x, Doubles power) WICK_INLINED {
                      return binary_exp(binary_log(x) * power);
                    }));
    }
  }
  return base.map(exponent, [](T x, T power) { return power_of(x, power); });
}

/// The quotient or the remainder of a `Division`.
template <class T>
WICK_INLINE Vec<T> divide(Vec<T> a, Vec<T> b, bool gives_quotient) {
#ifdef __FMA__
  if constexpr (std::is_same_v<T, float>) {
    // While the quotient is small, rounding can only make its floor one too large, and a fused product loses nothing.
    const Floats guess = floor(a / b);
    if (holds_in_all_lanes((abs(guess) < Floats(0x1p22F)) & (abs(b) < Floats(0x1p100F)) & (Floats(0x1p-20F) < abs(b)) &
                           ((a == Floats(0)) | (Floats(0) < abs(a / b))))) {
      const Floats rest = fma(-guess, b, a);
      const Floats is_over = select(b < Floats(0), Floats(0) < rest, rest < Floats(0));
      const Floats quotient = select(is_over, guess - Floats(1), guess);
      return gives_quotient ? quotient : fma(-quotient, b, a);
    }
  }
#endif
  return a.map(b, [&](T x, T y) { return gives_quotient ? Division<T>(x, y).quotient : Division<T>(x, y).remainder; });
}

template <class T>
WICK_INLINE Vec<T> floor_divide(Vec<T> a, Vec<T> b) {
  return divide(a, b, true);
}

template <class T>
WICK_INLINE Vec<T> floor_remainder(Vec<T> a, Vec<T> b) {
  return divide(a, b, false);
}

}  // namespace wick::cpu::WICK_ISA
