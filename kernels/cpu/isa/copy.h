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
  if constexpr ((std::is_same_v<From, Eigen::half> && std::is_same_v<To, float>) ||
                (std::is_same_v<From, float> && std::is_same_v<To, Eigen::half>)) {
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

/// `out[column][row] = in[row][column]`, in squares that are turned in registers.
template <class From, class To>
WICK_INLINE void transpose(const From* in, std::int64_t in_pitch, To* out, std::int64_t out_pitch, std::int64_t rows,
                           std::int64_t columns) {
  constexpr int lanes = Floats::lanes;
  const auto turn = [&](std::int64_t row, std::int64_t column, std::int64_t height, std::int64_t width) WICK_INLINED {
    packets::PacketBlock<Floats::Packet, lanes> square;
    WICK_UNROLL
    for (int i = 0; i < lanes; ++i)
      square.packet[i] = (i < height ? Floats::load(in + (row + i) * in_pitch + column, width) : Floats(0)).packet;
    packets::ptranspose(square);
    WICK_UNROLL
    for (int i = 0; i < lanes; ++i) {
      if (i < width) Floats::of(square.packet[i]).store(out + (column + i) * out_pitch + row, height);
    }
  };
  for (std::int64_t row = 0; row < rows; row += lanes) {
    for (std::int64_t column = 0; column < columns; column += lanes) {
      const bool is_whole = row + lanes <= rows && column + lanes <= columns;
      is_whole ? turn(row, column, lanes, lanes) : turn(row, column, rows - row, columns - column);
    }
  }
}

/// `copy` among f32 and bf16, the types of all large tensors, with vectors wherever the strides allow.
template <class From, class To>
[[gnu::flatten]] void copy_floats(const CopyBlock& shared) {
  const CopyBlock block = shared;  // the stores below could alias the original
  const auto* const in = static_cast<const From*>(block.in);
  auto* const out = static_cast<To*>(block.out);
  const bool is_square_enough = block.rows >= 3 && block.columns >= 3;
  if (block.in_step == 1 && block.out_step == 1 && (!std::is_same_v<From, To> || block.columns <= 256)) {
    for (std::int64_t row = 0; row < block.rows; ++row) {
      for_each_vector<float>(block.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
        Floats::load(in + row * block.in_pitch + column, count).store(out + row * block.out_pitch + column, count);
      });
    }
  } else if (is_square_enough && block.in_step != block.out_step &&
             ((block.in_step == 1 && block.out_pitch == 1) || (block.in_pitch == 1 && block.out_step == 1))) {
    const bool reads_rows = block.in_step == 1;
    transpose(in, reads_rows ? block.in_pitch : block.in_step, out, reads_rows ? block.out_step : block.out_pitch,
              reads_rows ? block.rows : block.columns, reads_rows ? block.columns : block.rows);
  } else {
    using EigenFrom = std::conditional_t<std::is_same_v<From, float>, float, Eigen::bfloat16>;
    copy<EigenFrom, std::conditional_t<std::is_same_v<To, float>, float, Eigen::bfloat16>>(block);
  }
}

}  // namespace wick::cpu::WICK_ISA
