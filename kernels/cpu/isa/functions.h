#pragma once

#include <wick/kernels/scalars.h>

#include <limits>
#include <unsupported/Eigen/SpecialFunctions>

#include "integers.h"

// The functions that formulas call. Most have vector forms for f32; the rarer ones of f64 are the C library's.
namespace wick::cpu::WICK_ISA {

#define WICK_LANEWISE(function)                                     \
  WICK_INLINE Vec<double> function(Vec<double> a) {                 \
    return a.map([](double x) { return __builtin_##function(x); }); \
  }

WICK_LANEWISE(expm1)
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

/// The highest power's coefficient comes first.
template <int Count>
WICK_INLINE Floats polynomial(Floats x, const float (&coefficients)[Count]) {
  Floats sum(coefficients[0]);
  WICK_UNROLL
  for (int i = 1; i < Count; ++i) sum = fma(sum, x, Floats(coefficients[i]));
  return sum;
}

/// As 2^n e^r for a small r, to two ulp, in half of Eigen's instructions: SiLU and softmax are little else. Results
/// below 2e-38 are zero.
WICK_INLINE Floats exp(Floats a) {
  const Floats x = at_most(at_least(a, Floats(-87.5F)), Floats(89));
  // Adding this rounds to a whole number, and leaves the exponent's bits of 2^(n - 1) at the end of the sum.
  const Floats shifter(0x1.8p23F + 126);
  const Floats shifted = fma(x, Floats(1.44269504F), shifter);
  const Floats n = shifted - shifter;
  const Floats r = fma(n, Floats(2.12194440e-4F), fma(n, Floats(-0.693359375F), x));
  const Floats doubled =
      polynomial(r, {2 * 0.00829029F, 2 * 0.041898113F, 2 * 0.16667637F, 2 * 0.49999148F, 2 * 0.9999997F, 2});
  return doubled * Floats::of(reinterpret_cast<Floats::Packet>(reinterpret_cast<Words>(shifted.packet) << 23));
}

#ifdef __AVX512F__
struct PowersOfTwo {
  alignas(Floats) float values[32];
};

/// 2^(i / 32)
inline constexpr PowersOfTwo kFractionalPowers = [] {
  PowersOfTwo powers{};
  double power = 1;
  for (float& value : powers.values) {
    value = static_cast<float>(power);
    power *= 1.0218971486541166;
  }
  return powers;
}();

/// As exact as the formula, without its division, which takes longer than all the rest on Intel's processors. The
/// bounds keep out subnormal numbers, which are slower still.
WICK_INLINE Floats gated(Floats value, Floats a) {
  const Floats x = at_most(a, Floats(64));
  // e^-x is 2^n e^-r, for n in 32nds; the sum's last bits count them.
  const Floats shifter(0x1.8p18F);
  const Floats shifted = fma(x, Floats(-1.44269504F), shifter);
  const Floats n = shifted - shifter;
  const Floats r = fma(n, Floats(0.693147181F), x);
  const __m512 fractional_power =
      _mm512_permutex2var_ps(Floats::load(kFractionalPowers.values).packet, _mm512_castps_si512(shifted.packet),
                             Floats::load(kFractionalPowers.values + Floats::lanes).packet);
  const Floats series = polynomial(r, {0.5F, -1.0000147F, 1});
  const Floats divisor = fma(series, Floats::of(_mm512_scalef_ps(fractional_power, n.packet)), Floats(1));
  const __m512 guess = _mm512_rcp14_ps(divisor.packet);
  const __m512 error = _mm512_fnmadd_ps(divisor.packet, guess, Floats(1).packet);
  const __mmask16 is_open = _mm512_cmp_ps_mask(x.packet, Floats(-87).packet, _CMP_NLE_UQ);
  return value * Floats::of(_mm512_maskz_fmadd_ps(is_open, guess, error, guess));
}
#endif

// The first part of ln 2 is short enough for its products with exponents to be exact.
inline constexpr double kLn2High = 0x1.62e42feep-1;
inline constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

WICK_INLINE Doubles exp(Doubles a) {
  const Doubles x = at_most(at_least(a, Doubles(-746)), Doubles(710));
  const Doubles shifter(kShifter + 1023);
  const Doubles shifted = fma(x, Doubles(1.4426950408889634), shifter);
  const Doubles n = shifted - shifter;
  const Doubles power = exp_near_zero<13>(fma(n, Doubles(-kLn2Low), fma(n, Doubles(-kLn2High), x)));
  // In two halves, since 2^n itself may not exist.
  const LongWords half = bits_of(shifted) >> 1;
  return power * power_of_two(from_bits(half)) * power_of_two(from_bits(bits_of(shifted) - half));
}

WICK_INLINE Factored<float> factored(Floats a) {
  using Signed = std::int32_t __attribute__((vector_size(sizeof(Words))));
  using Reals = float __attribute__((vector_size(sizeof(Words))));
  const auto bits = reinterpret_cast<Words>(a.packet);
  const Signed n = reinterpret_cast<Signed>(bits - reinterpret_cast<Words>(Floats(0.70710678F).packet)) >> 23;
  return {Floats::of(reinterpret_cast<Floats::Packet>(__builtin_convertvector(n, Reals))),
          Floats::of(reinterpret_cast<Floats::Packet>(bits - (reinterpret_cast<Words>(n) << 23)))};
}

/// `of_parts(n, m)` for positive, finite numbers, and otherwise what any logarithm gives.
template <class T, class Function>
WICK_INLINE Vec<T> logarithm(Vec<T> a, const Function& of_parts) {
  using V = Vec<T>;
  using Limits = std::numeric_limits<T>;
  const V is_tiny = a < V(Limits::min());
  const Factored<T> parts = factored(select(is_tiny, a * V(0x1p64), a));
  const V regular = of_parts(select(is_tiny, parts.n - V(64), parts.n), parts.m);
  const V infinity(Limits::infinity());
  return select(V(0) < a, select(a < infinity, regular, a),
                select(a == V(0), V(-Limits::infinity()), V(Limits::quiet_NaN())));
}

WICK_INLINE Doubles log(Doubles a) {
  return logarithm(a, [](Doubles n, Doubles m) WICK_INLINED {
    return fma(n, Doubles(kLn2High), fma(n, Doubles(kLn2Low), log_near_one<21>(m)));
  });
}

WICK_INLINE Floats log(Floats a) {
  return logarithm(a, [](Floats n, Floats m) WICK_INLINED {
    const Floats excess = m - Floats(1);
    const Floats series = polynomial(excess, {0.087348411F, -0.14307521F, 0.149179739F, -0.165705083F, 0.199620721F,
                                              -0.250017552F, 0.333339502F, -0.499999916F});
    return fma(n, Floats(0.693147181F), fma(series * excess, excess, excess));
  });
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

WICK_INLINE bool holds_in_all_lanes(Floats mask) { return packets::predux((mask & Floats(1)).packet) == Floats::lanes; }

WICK_INLINE Floats tan(Floats a) {
#ifdef __FMA__
  // Fused products take off the nearest multiple of a right angle without loss.
  if (holds_in_all_lanes(abs(a) < Floats(1000))) {
    const Floats shifted = fma(a, Floats(0.636619772F), Floats(0x1.8p23F));
    Floats rest = a;
    for (const float part : {-0x1.921fb6p0F, 0x1.777a5cp-25F, 0x1.ee59dap-50F})
      rest = fma(shifted - Floats(0x1.8p23F), Floats(part), rest);
    const Floats series = polynomial(
        rest * rest, {0.00960352057F, 0.00275408287F, 0.0246563275F, 0.0533485012F, 0.133395493F, 0.333331283F});
    const Floats slope = fma(series * (rest * rest), rest, rest);
    const Floats is_odd =
        Floats::of(reinterpret_cast<Floats::Packet>((reinterpret_cast<Words>(shifted.packet) & 1) != 0));
    return select(is_odd, Floats(-1) / slope, select(a == Floats(0), a, slope));
  }
#endif
  return sin(a) / cos(a);
}

inline constexpr float kRightAngle = 1.57079633F;

/// A polynomial for the first octant, which is then mirrored into place.
WICK_INLINE Floats atan2(Floats y, Floats x) {
  const Floats longer = max(abs(x), abs(y));
  // Two infinities lie on the diagonal, and two zeros on the axis.
  const Floats slope = select(abs(x) == abs(y), (Floats(0) < longer) & Floats(1), min(abs(x), abs(y)) / longer);
  const Floats series = polynomial(slope * slope, {0.00292068045F, -0.0163678829F, 0.0432117916F, -0.0755220885F,
                                                   0.106660023F, -0.142110548F, 0.199937728F, -0.333331527F});
  Floats angle = fma(series * (slope * slope), slope, slope);
  angle = select(abs(x) < abs(y), Floats(kRightAngle) - angle, angle);
  return with_sign_of(select(with_sign_of(Floats(1), x) < Floats(0), Floats(2 * kRightAngle) - angle, angle), y);
}

WICK_INLINE Vec<double> atan2(Vec<double> y, Vec<double> x) {
  return y.map(x, [](double a, double b) { return __builtin_atan2(a, b); });
}

WICK_INLINE Floats atan(Floats a) { return atan2(a, Floats(1)); }

/// The arcsine of `a` up to a half, and beyond that the arccosine of its magnitude.
WICK_INLINE Floats nearer_arc(Floats a, Floats is_small) {
  const Floats square = select(is_small, a * a, fma(abs(a), Floats(-0.5F), Floats(0.5F)));
  const Floats first = select(is_small, a, sqrt(square) * Floats(2));
  const Floats series = polynomial(square, {0.0422185677F, 0.0241476005F, 0.045477099F, 0.0749524177F, 0.166667539F});
  return fma(series * square, first, first);
}

WICK_INLINE Floats asin(Floats a) {
  const Floats is_small = abs(a) <= Floats(0.5F);
  const Floats arc = nearer_arc(a, is_small);
  return select(is_small, arc, with_sign_of(Floats(kRightAngle) - arc, a));
}

WICK_INLINE Floats acos(Floats a) {
  const Floats is_small = abs(a) <= Floats(0.5F);
  const Floats arc = nearer_arc(a, is_small);
  return select(is_small, Floats(kRightAngle) - arc, select(a < Floats(0), Floats(2 * kRightAngle) - arc, arc));
}

// These two go through half the argument, since they overflow a little later than `exp`.
WICK_INLINE Floats cosh(Floats a) {
  const Floats root = exp(abs(a) * Floats(0.5F));
  return fma(root * Floats(0.5F), root, Floats(0.5F) / (root * root));
}

WICK_INLINE Floats sinh(Floats a) {
  const Floats root = exp(abs(a) * Floats(0.5F));
  const Floats series = polynomial(a * a, {1.0F / 362880, 1.0F / 5040, 1.0F / 120, 1.0F / 6});
  const Floats large = fma(root * Floats(0.5F), root, Floats(-0.5F) / (root * root));
  return select(abs(a) < Floats(1), fma(series * (a * a), a, a), with_sign_of(large, a));
}

/// Rounds only once, so that powers of the base give whole numbers.
WICK_INLINE Floats log_to_base(Floats a, double log_of_two) {
  const double log_of_e = log_of_two * 1.4426950408889634;
  return logarithm(a, [&](Floats n, Floats m) WICK_INLINED {
#ifdef __FMA__
    // As in `log_near_one`, with a fitted series. Fused products give what its first term and the sum lose by rounding.
    const auto leading = static_cast<float>(2 * log_of_e);
    const auto per_octave = static_cast<float>(static_cast<int>(log_of_two * 0x1p15) * 0x1p-15);
    const Floats excess = m - Floats(1);
    const Floats ratio = excess / (m + Floats(1));
    const Floats lost = fma(-ratio, excess, fma(ratio, Floats(-2), excess));
    Floats series(static_cast<float>(2 * log_of_e * 0.149359268));
    for (const double coefficient : {0.199887686, 0.333333882})
      series = fma(series, ratio * ratio, Floats(static_cast<float>(2 * log_of_e * coefficient)));
    series = fma(series, ratio * ratio, Floats(static_cast<float>(2 * log_of_e - leading)));
    const Floats whole = n * Floats(per_octave);
    const Floats sum = fma(ratio, Floats(leading), whole);
    Floats rest = fma(ratio, Floats(leading), whole - sum);
    if (per_octave != log_of_two) rest = fma(n, Floats(static_cast<float>(log_of_two - per_octave)), rest);
    return sum + fma(series, ratio, fma(lost, fma(ratio, Floats(-leading / 2), Floats(leading / 2)), rest));
#else
    return in_doubles(n, m, [&](Doubles wide_n, Doubles wide_m) WICK_INLINED {
      return fma(log_near_one<13>(wide_m), Doubles(log_of_e), wide_n * Doubles(log_of_two));
    });
#endif
  });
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
  if constexpr (std::is_integral_v<T>) {
    if (suits_real_division(a, b)) {
      const Integers quotient = floor_of_real_division(a, b);
      return gives_quotient ? quotient : a - quotient * b;
    }
  }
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
