#pragma once

#include "../microkernels.h"
#include "simd.h"

namespace wick::cpu::WICK_ISA {

/// A bool as it lies in memory: a file may hold any byte there.
enum class BoolByte : std::uint8_t {};

template <class T>
inline constexpr bool is_16_bit_float = std::is_same_v<T, Eigen::half> || std::is_same_v<T, Eigen::bfloat16>;

template <class To, class From>
WICK_INLINE To convert(From value) {
  if constexpr (std::is_same_v<From, To>) {
    return value;
  } else if constexpr (std::is_same_v<From, BoolByte>) {
    return convert<To>(value != BoolByte{0} ? 1 : 0);
  } else if constexpr (is_16_bit_float<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, BoolByte>) {
    return value != 0 ? BoolByte{1} : BoolByte{0};
  } else if constexpr (is_16_bit_float<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    // Casting NaN or a value out of range is undefined in C++; this gives what PyTorch gives on x86.
    using Wide = std::conditional_t<sizeof(To) == 4, std::int32_t, std::int64_t>;
    constexpr Wide lowest = std::numeric_limits<Wide>::lowest();
    const bool in_range = value >= static_cast<From>(lowest) && value < -static_cast<From>(lowest);
    return static_cast<To>(in_range ? static_cast<Wide>(value) : lowest);
  } else {
    return static_cast<To>(value);
  }
}

/// Converts as many leading values of a contiguous row as the hardware has vector instructions for.
template <class From, class To>
WICK_INLINE std::int64_t convert_vectors([[maybe_unused]] const From* in, [[maybe_unused]] To* out,
                                         [[maybe_unused]] std::int64_t count) {
  std::int64_t done = 0;
#if defined(__F16C__)
  if constexpr ((is_16_bit_float<From> && std::is_same_v<To, float>) ||
                (std::is_same_v<From, float> && is_16_bit_float<To>)) {
    using In = typename packets::packet_traits<From>::type;
    using Out = typename packets::packet_traits<To>::type;
    for (; done + Vec<float>::lanes <= count; done += Vec<float>::lanes) {
      packets::pstoreu(out + done, packets::pcast<In, Out>(packets::ploadu<In>(in + done)));
    }
  }
#endif
  return done;
}

template <class From, class To>
[[gnu::flatten]] void copy(const CopyBlock& shared) {
  const CopyBlock block = shared;  // the stores below could alias the original
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const From* const in = static_cast<const From*>(block.in) + row * block.in_pitch;
    To* const out = static_cast<To*>(block.out) + row * block.out_pitch;
    if (block.in_step == 1 && block.out_step == 1) {
      if constexpr (std::is_same_v<From, To>) {
        std::memmove(out, in, block.columns * sizeof(To));
      } else {
        for (std::int64_t i = convert_vectors(in, out, block.columns); i < block.columns; ++i)
          out[i] = convert<To>(in[i]);
      }
    } else if (block.in_step == 0 && block.out_step == 1) {
      const To value = convert<To>(*in);
      for (std::int64_t i = 0; i < block.columns; ++i) out[i] = value;
    } else {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < block.columns; ++i) out[i * block.out_step] = convert<To>(in[i * block.in_step]);
    }
  }
}

}  // namespace wick::cpu::WICK_ISA
