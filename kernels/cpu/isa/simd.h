#pragma once

// Each variant is compiled with its own WICK_ISA, and with `Eigen` renamed, so no function is shared between two.
#include <Eigen/Core>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#define WICK_INLINE inline __attribute__((always_inline))

// For a lambda. GCC's `flatten` does not reach through a function that is always inlined, and Clang's reaches one
// level.
#define WICK_INLINED __attribute__((always_inline))

// For a short loop of constant length, so that the arrays it indexes can live in registers.
#define WICK_UNROLL _Pragma("GCC unroll 16")

namespace wick::cpu::WICK_ISA {

namespace packets = Eigen::internal;

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kVectorRegisters = 32;
#else
inline constexpr int kVectorRegisters = 16;
#endif

/// Calls `body(i)` for each compile-time `i` below `Count`.
template <int Count, class Body>
WICK_INLINE void for_each_constant(const Body& body) {
  [&]<int... Index>(std::integer_sequence<int, Index...>) { (body(std::integral_constant<int, Index>{}), ...); }
  (std::make_integer_sequence<int, Count>{});
}

/// One SIMD register of `T`, on Eigen's packets.
template <class T>
struct Vec {
  using Packet = typename packets::packet_traits<T>::type;
  static constexpr int lanes = packets::unpacket_traits<Packet>::size;

  Packet packet;

  Vec() = default;
  WICK_INLINE explicit Vec(T value) : packet(packets::pset1<Packet>(value)) {}

  WICK_INLINE static Vec of(Packet packet) {
    Vec result;
    result.packet = packet;
    return result;
  }

  WICK_INLINE static Vec load(const T* from) { return of(packets::ploadu<Packet>(from)); }
  WICK_INLINE void store(T* to) const { packets::pstoreu(to, packet); }

  /// Reads `count` values, or a whole vector if there are that many; the other lanes are zero.
  WICK_INLINE static Vec load(const T* from, std::int64_t count) {
    if (count >= lanes) return load(from);
    if constexpr (has_masks) {
      return of(packets::ploadu<Packet>(from, first_lanes(count)));
    } else {
      T values[lanes] = {};
      for (int i = 0; i < lanes; ++i) values[i] = i < count ? from[i] : T{};
      return load(values);
    }
  }

  WICK_INLINE void store(T* to, std::int64_t count) const {
    if (count >= lanes) return store(to);
    if constexpr (has_masks) {
      packets::pstoreu(to, packet, first_lanes(count));
    } else {
      T values[lanes];
      store(values);
      for (int i = 0; i < lanes; ++i) {
        if (i < count) to[i] = values[i];
      }
    }
  }

  /// Applies a scalar function lane by lane.
  template <class Function>
  WICK_INLINE Vec map(const Function& function) const {
    T values[lanes];
    store(values);
    for (T& value : values) value = function(value);
    return load(values);
  }

  WICK_INLINE friend Vec operator+(Vec a, Vec b) { return of(packets::padd(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator-(Vec a, Vec b) { return of(packets::psub(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator*(Vec a, Vec b) { return of(packets::pmul(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator/(Vec a, Vec b) { return of(packets::pdiv(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator-(Vec a) { return a * Vec(-1); }  // unlike 0 - a, this turns 0 into -0

  /// `a * b + c`.
  WICK_INLINE friend Vec fma(Vec a, Vec b, Vec c) { return of(packets::pmadd(a.packet, b.packet, c.packet)); }

  /// The cheap maximum: NaN if `a` is, for a `b` that is not.
  WICK_INLINE friend Vec at_least(Vec a, Vec b) { return of(packets::pmax(a.packet, b.packet)); }

  WICK_INLINE friend Vec max(Vec a, Vec b) { return or_nan(at_least(a, b), b); }
  WICK_INLINE friend Vec min(Vec a, Vec b) { return or_nan(of(packets::pmin(a.packet, b.packet)), b); }
  WICK_INLINE friend Vec abs(Vec a) { return of(packets::pabs(a.packet)); }
  WICK_INLINE friend Vec sqrt(Vec a) { return of(packets::psqrt(a.packet)); }

  // f64 serves as a reference, so it takes the C library's functions, which are right to the last digit.
  WICK_INLINE friend Vec exp(Vec a) {
    if constexpr (std::is_same_v<T, float>) {
      // Eigen 3.4 clamps the argument, which would leave exp(-inf) above zero.
      const Packet underflows = packets::pcmp_lt(a.packet, Vec(-88.7F).packet);
      return of(packets::pandnot(packets::pexp(a.packet), underflows));
    } else {
      return a.map([](T x) { return std::exp(x); });
    }
  }

  WICK_INLINE friend Vec log(Vec a) {
    if constexpr (std::is_same_v<T, float>) {
      // Eigen takes subnormal numbers for the smallest normal one, so they are scaled up by 2^24 first.
      const Packet tiny = packets::pcmp_lt(a.packet, Vec(0x1p-126F).packet);
      const Packet scaled = packets::pselect(tiny, (a * Vec(0x1p24F)).packet, a.packet);
      return of(packets::plog(scaled)) - of(packets::pand(tiny, Vec(24 * 0.69314718F).packet));
    } else {
      return a.map([](T x) { return std::log(x); });
    }
  }

  WICK_INLINE friend Vec tanh(Vec a) {
    if constexpr (std::is_same_v<T, float>) {
      return of(packets::ptanh(a.packet));
    } else {
      return a.map([](T x) { return std::tanh(x); });
    }
  }

 private:
  static constexpr bool has_masks = std::is_same_v<T, float> && packets::unpacket_traits<Packet>::masked_load_available;

  WICK_INLINE static auto first_lanes(std::int64_t count) {
    return static_cast<std::conditional_t<(lanes > 8), std::uint16_t, std::uint8_t>>((1U << count) - 1);
  }

  /// `value`, or `other` where that is NaN.
  WICK_INLINE static Vec or_nan(Vec value, Vec other) {
    if constexpr (std::is_floating_point_v<T>) {
      return of(packets::pselect(packets::pcmp_eq(other.packet, other.packet), value.packet, other.packet));
    } else {
      return value;
    }
  }
};

}  // namespace wick::cpu::WICK_ISA
