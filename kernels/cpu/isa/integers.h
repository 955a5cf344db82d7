#pragma once

#include <wick/kernels/scalars.h>

#include "in_doubles.h"

namespace wick::cpu::WICK_ISA {

/// Eigen has no packets of 64-bit integers on x86, so these are the compiler's own vectors.
template <>
struct Vec<std::int64_t> {
  using T = std::int64_t;
  using Packet = T __attribute__((vector_size(sizeof(Doubles::Packet))));
  static constexpr int lanes = Doubles::lanes;

  Packet packet;

  Vec() = default;
  WICK_INLINE explicit Vec(T value) : packet(Packet{} + value) {}

  WICK_INLINE static Vec of(Packet packet) {
    Vec result;
    result.packet = packet;
    return result;
  }

  WICK_INLINE static Vec load(const T* from, std::int64_t count = lanes) { return of(load_first<Packet>(from, count)); }
  WICK_INLINE void store(T* to, std::int64_t count = lanes) const { store_first(packet, to, count); }
  WICK_INLINE T first() const { return packet[0]; }

  WICK_INLINE Vec first_or(std::int64_t count, Vec rest) const {
    const Doubles is_first = Doubles(1).first_or(count, Doubles(0));
    return of(reinterpret_cast<Packet>(is_first.packet) != 0 ? packet : rest.packet);
  }

  template <int Distance>
  WICK_INLINE Vec exchanged() const {
    return of(reinterpret_cast<Packet>(from_bits(reinterpret_cast<LongWords>(packet)).exchanged<Distance>().packet));
  }

  template <class Function>
  WICK_INLINE Vec map(Vec other, const Function& function) const {
#pragma GCC unroll 1
    for (int i = 0; i < lanes; ++i) other.packet[i] = function(packet[i], other.packet[i]);
    return other;
  }

#define WICK_OPERATOR(op) \
  WICK_INLINE friend Vec operator op(Vec a, Vec b) { return of(a.packet op b.packet); }
  WICK_OPERATOR(+)
  WICK_OPERATOR(-)
  WICK_OPERATOR(*)
  WICK_OPERATOR(&)
  WICK_OPERATOR(|)
  WICK_OPERATOR(^)
  WICK_OPERATOR(==)
  WICK_OPERATOR(<)
  WICK_OPERATOR(<=)
#undef WICK_OPERATOR

  WICK_INLINE friend Vec operator-(Vec a) { return of(-a.packet); }
  WICK_INLINE friend Vec select(Vec mask, Vec a, Vec b) { return of(mask.packet != 0 ? a.packet : b.packet); }
  WICK_INLINE friend Vec max(Vec a, Vec b) { return select(a < b, b, a); }
  WICK_INLINE friend Vec min(Vec a, Vec b) { return select(a < b, a, b); }
  WICK_INLINE friend Vec abs(Vec a) { return max(a, -a); }
};

using Integers = Vec<std::int64_t>;

/// Whether the floor of `a / b` in doubles is the exact one in all lanes.
WICK_INLINE bool suits_real_division(Integers a, Integers b) {
  const Integers limit(std::int64_t{1} << 51);
  const Integers fits = (-limit < a) & (a < limit) & (-limit < b) & (b < limit) & (Integers(0) < abs(b));
  std::int64_t all = -1;
  for (int i = 0; i < Integers::lanes; ++i) all &= fits.packet[i];
  return all != 0;
}

WICK_INLINE Integers floor_of_real_division(Integers a, Integers b) {
  // A small whole number lies at the end of the bits of its sum with this.
  const Doubles shifter(0x1.8p52);
  const auto real = [&](Integers whole) WICK_INLINED {
    return from_bits(reinterpret_cast<LongWords>(whole.packet) + bits_of(shifter)) - shifter;
  };
  const Doubles quotient = Doubles::of(packets::pfloor((real(a) / real(b)).packet));
  return Integers::of(reinterpret_cast<Integers::Packet>(bits_of(quotient + shifter) - bits_of(shifter)));
}

}  // namespace wick::cpu::WICK_ISA
