#pragma once

// Each variant is compiled with its own WICK_ISA, and with `Eigen` renamed, so no function is shared between two.
#include <wick/dtype.h>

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

// For a short loop of constant length, so that the arrays it indexes can live in registers. Checking each
// copy of its accesses would take a sanitized build many minutes to compile.
#ifdef WICK_SANITIZED
#define WICK_UNROLL
#else
#define WICK_UNROLL _Pragma("GCC unroll 32")
#endif

namespace wick::cpu::WICK_ISA {

namespace packets = Eigen::internal;

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kVectorRegisters = 32;
#else
inline constexpr int kVectorRegisters = 16;
#endif

/// For a loop that is short of general registers. GCC would park them in mask registers, and fetch them through a port
/// that multiplies.
WICK_INLINE void keep_out_of_masks() {
#ifdef __AVX512F__
  asm volatile("" ::: "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7");
#endif
}

/// Hides where an address came from. GCC would work out all of an unrolled loop's addresses beforehand, on the stack.
template <class Address>
WICK_INLINE Address opaque(Address address) {
  asm volatile("" : "+r"(address));
  return address;
}

/// Calls `body(i)` for each compile-time `i` below `Count`.
template <int Count, class Body>
WICK_INLINE void for_each_constant(const Body& body) {
  [&]<int... Index>(std::integer_sequence<int, Index...>) WICK_INLINED {
    (body(std::integral_constant<int, Index>{}), ...);
  }
  (std::make_integer_sequence<int, Count>{});
}

/// The bits of a vector of floats.
using Words = std::uint32_t __attribute__((vector_size(sizeof(packets::packet_traits<float>::type))));

/// For the end of a row where there are no masks, which is not worth its code in each loop.
[[gnu::noinline, gnu::cold]] inline void copy_few(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
}

/// Up to `count` values, and zeros after them.
template <class Vector, class T>
WICK_INLINE Vector load_first(const T* from, std::int64_t count) {
  if (count * sizeof(T) < sizeof(Vector)) {
    Vector part{};
    copy_few(&part, from, count * sizeof(T));
    return part;
  }
  Vector whole;
  std::memcpy(&whole, from, sizeof whole);
  return whole;
}

template <class Vector, class T>
WICK_INLINE void store_first(Vector values, T* to, std::int64_t count) {
  if (count * sizeof(T) >= sizeof values) return void(std::memcpy(static_cast<void*>(to), &values, sizeof values));
  const Vector part = values;
  copy_few(to, &part, count * sizeof(T));
}

using HalfWords = std::uint16_t __attribute__((vector_size(sizeof(Words) / 2)));

#if defined(__AVX512BW__)
WICK_INLINE void store_halves(__m256i halves, BFloat16* to, std::int64_t count) {
  count >= 16 ? _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), halves)
              : _mm256_mask_storeu_epi16(to, (1U << count) - 1, halves);
}
#endif

/// Of the first `count` words.
WICK_INLINE void store_low_halves(Words words, BFloat16* to, std::int64_t count) {
#if defined(__AVX512BW__)
  store_halves(_mm512_cvtepi32_epi16(reinterpret_cast<__m512i>(words)), to, count);
#else
  store_first(__builtin_convertvector(words, HalfWords), to, count);
#endif
}

/// One SIMD register of a floating `T`, on Eigen's packets.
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
      return of(load_first<Packet>(from, count));
    }
  }

  WICK_INLINE void store(T* to, std::int64_t count) const {
    if (count >= lanes) return store(to);
    if constexpr (has_masks) {
      packets::pstoreu(to, packet, first_lanes(count));
    } else {
      store_first(packet, to, count);
    }
  }

  /// Widens up to `count` bf16 values, for a `T` of float.
  WICK_INLINE static Vec load(const BFloat16* from, std::int64_t count = lanes) {
#if defined(__AVX512BW__)
    const __m256i halves = count >= lanes ? _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))
                                          : _mm256_maskz_loadu_epi16(first_lanes(count), from);
    return of(_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16)));
#else
    return of(reinterpret_cast<Packet>(__builtin_convertvector(load_first<HalfWords>(from, count), Words) << 16));
#endif
  }

  /// Rounds to the nearest bf16, and to the even one of two.
  WICK_INLINE void store(BFloat16* to, std::int64_t count = lanes) const {
#if defined(__AVX512BF16__)
    // Like the dot product beside it, this takes subnormal numbers for zero.
    store_halves(reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(packet)), to, count);
#else
    const auto words = reinterpret_cast<Words>(select(is_number(), *this, Vec(__builtin_nanf(""))).packet);
    store_low_halves((words + 0x7fff + ((words >> 16) & 1)) >> 16, to, count);
#endif
  }

  /// For a loaded value with several uses, each of which GCC would have read it again.
  WICK_INLINE Vec in_register() const {
    Vec held = *this;
#ifdef __x86_64__
    asm("" : "+v"(held.packet));
#endif
    return held;
  }

  WICK_INLINE T first() const { return packets::pfirst(packet); }

  /// The first `count` lanes of this, and the others of `rest`.
  WICK_INLINE Vec first_or(std::int64_t count, Vec rest) const {
    if (count >= lanes) return *this;
    return select(of(packets::plset<Packet>(0)) < Vec(static_cast<T>(count)), *this, rest);
  }

  /// Lane `i` of the result is lane `i ^ Distance`.
  template <int Distance>
  WICK_INLINE Vec exchanged() const {
    return shuffled(*this, [](int i) { return i ^ Distance; });
  }

  /// Takes `Run` lanes of this and of `other` by turns.
  template <int Run>
  WICK_INLINE Vec alternated(Vec other) const {
    return shuffled(other, [](int i) { return i / Run % 2 * lanes + i; });
  }

  /// Lane `i` of the result is lane `pick(i)`, where those of `other` count on from these.
  template <class Pick>
  WICK_INLINE Vec shuffled(Vec other, Pick /*pick*/) const {
    // NOLINTNEXTLINE(modernize-use-using): GCC would drop the size
    typedef T Lanes __attribute__((vector_size(sizeof(Packet))));
    const auto own = reinterpret_cast<Lanes>(packet);
    const auto others = reinterpret_cast<Lanes>(other.packet);
    return [&]<int... I>(std::integer_sequence<int, I...>) WICK_INLINED {
      return of(reinterpret_cast<Packet>(__builtin_shufflevector(own, others, Pick{}(I)...)));
    }
    (std::make_integer_sequence<int, lanes>{});
  }

  /// Applies a scalar function lane by lane.
  template <class Function>
  WICK_INLINE Vec map(Vec other, const Function& function) const {
    T values[lanes];
    T others[lanes];
    store(values);
    other.store(others);
#pragma GCC unroll 1
    for (int i = 0; i < lanes; ++i) values[i] = function(values[i], others[i]);
    return load(values);
  }

  template <class Function>
  WICK_INLINE Vec map(const Function& function) const {
    return map(*this, [&](T value, T /*same*/) { return function(value); });
  }

  WICK_INLINE friend Vec operator+(Vec a, Vec b) { return of(packets::padd(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator-(Vec a, Vec b) { return of(packets::psub(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator*(Vec a, Vec b) { return of(packets::pmul(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator/(Vec a, Vec b) { return of(packets::pdiv(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator-(Vec a) { return a * Vec(-1); }  // unlike 0 - a, this turns 0 into -0

  WICK_INLINE friend Vec operator&(Vec a, Vec b) { return of(packets::pand(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator|(Vec a, Vec b) { return of(packets::por(a.packet, b.packet)); }
  WICK_INLINE friend Vec operator^(Vec a, Vec b) { return of(packets::pxor(a.packet, b.packet)); }

  // These set all bits of the lanes in which they hold. They use the compiler's own operators, through which it can
  // keep a comparison in a mask register.
#define WICK_COMPARISON(op) \
  WICK_INLINE friend Vec operator op(Vec a, Vec b) { return of(reinterpret_cast<Packet>(a.packet op b.packet)); }
  WICK_COMPARISON(==)
  WICK_COMPARISON(<)
  WICK_COMPARISON(<=)
#undef WICK_COMPARISON

  /// Holds unless a lane is NaN.
  WICK_INLINE Vec is_number() const { return *this == *this; }

  WICK_INLINE friend Vec select(Vec mask, Vec a, Vec b) {
    using Mask = decltype(a.packet < b.packet);
    return of(reinterpret_cast<Mask>(mask.packet) != 0 ? a.packet : b.packet);
  }

  /// `a * b + c`.
  WICK_INLINE friend Vec fma(Vec a, Vec b, Vec c) { return of(packets::pmadd(a.packet, b.packet, c.packet)); }

  /// The cheap maximum and minimum: NaN if `a` is, for a `b` that is not.
  WICK_INLINE friend Vec at_least(Vec a, Vec b) { return of(packets::pmax(a.packet, b.packet)); }

  WICK_INLINE friend Vec at_most(Vec a, Vec b) { return of(packets::pmin(a.packet, b.packet)); }
  WICK_INLINE friend Vec max(Vec a, Vec b) { return or_nan(at_least(a, b), b); }
  WICK_INLINE friend Vec min(Vec a, Vec b) { return or_nan(at_most(a, b), b); }
  WICK_INLINE friend Vec abs(Vec a) { return of(packets::pabs(a.packet)); }
  WICK_INLINE friend Vec sqrt(Vec a) { return of(packets::psqrt(a.packet)); }

 private:
  static constexpr bool has_masks = std::is_same_v<T, float> && packets::unpacket_traits<Packet>::masked_load_available;

  WICK_INLINE static auto first_lanes(std::int64_t count) {
    return static_cast<std::conditional_t<(lanes > 8), std::uint16_t, std::uint8_t>>((1U << count) - 1);
  }

  /// `value`, or `other` where that is NaN.
  WICK_INLINE static Vec or_nan(Vec value, Vec other) { return select(other.is_number(), value, other); }
};

using Floats = Vec<float>;

/// Calls `body(column, count)` for each vector of a row; only the last may be short.
template <class T, class Body>
WICK_INLINE void for_each_vector(std::int64_t columns, const Body& body) {
  constexpr int lanes = Vec<T>::lanes;
  std::int64_t column = 0;
  for (; column + lanes <= columns; column += lanes) body(column, lanes);
  if (column < columns) body(column, columns - column);
}

/// Calls `body(vectors, column, count)` for strips of four whole vectors, and then of one that may be short.
template <class T, class Body>
WICK_INLINE void for_each_strip(std::int64_t columns, const Body& body) {
  constexpr int lanes = Vec<T>::lanes;
  constexpr std::integral_constant<int, 4> wide;
  std::int64_t column = 0;
  for (; column + wide * lanes <= columns; column += wide * lanes) body(wide, column, lanes);
  for (; column < columns; column += lanes) body(std::integral_constant<int, 1>{}, column, columns - column);
}

}  // namespace wick::cpu::WICK_ISA
