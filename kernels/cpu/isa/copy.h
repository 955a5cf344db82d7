#pragma once

#include <wick/kernels/scalars.h>

#include "../microkernels.h"
#include "simd.h"

namespace wick::cpu::WICK_ISA {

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
      const char zeros[sizeof value]{};
      // The C library clears whole lines without reading them.
      if (block.columns > 256 && std::memcmp(static_cast<const void*>(&value), zeros, sizeof zeros) == 0) {
        std::memset(static_cast<void*>(out), 0, block.columns * sizeof value);
        continue;
      }
      for (std::int64_t i = 0; i < block.columns; ++i) out[i] = value;
    } else if (std::is_same_v<From, To> && block.in_step == -1 && block.out_step == 1) {
      for (std::int64_t i = 0; i < block.columns; ++i) out[i] = convert<To>(in[-i]);
    } else {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < block.columns; ++i) out[i * block.out_step] = convert<To>(in[i * block.in_step]);
    }
  }
}

/// Stores values that were loaded from `From`. Those of bf16 need no rounding, and keep their bits.
template <class From, class To>
WICK_INLINE void store_copied(Floats values, To* to, std::int64_t count) {
  if constexpr (std::is_same_v<From, BFloat16> && std::is_same_v<To, BFloat16>) {
    store_low_halves(reinterpret_cast<Words>(values.packet) >> 16, to, count);
  } else {
    values.store(to, count);
  }
}

/// `out[column][row] = in[row][column]`, in squares that are turned in registers.
template <class From, class To>
WICK_INLINE void transpose(const From* in, std::int64_t in_pitch, To* out, std::int64_t out_pitch, std::int64_t rows,
                           std::int64_t columns) {
  constexpr int lanes = Floats::lanes;
  const auto turn = [&](std::int64_t row, std::int64_t column, std::int64_t height, std::int64_t width) WICK_INLINED {
    packets::PacketBlock<Floats::Packet, lanes> square;
    const From* from = in + row * in_pitch + column;
    WICK_UNROLL
    for (int i = 0; i < lanes; ++i) {
      if (i > 0 && i < height) from = opaque(from + in_pitch);
      square.packet[i] = (i < height ? Floats::load(from, width) : Floats(0)).in_register().packet;
    }
    packets::ptranspose(square);
    To* to = out + column * out_pitch + row;
    WICK_UNROLL
    for (int i = 0; i < lanes; ++i) {
      if (i >= width) return;
      if (i > 0) to = opaque(to + out_pitch);
      store_copied<From>(Floats::of(square.packet[i]), to, height);
    }
  };
  for (std::int64_t row = 0; row < rows; row += lanes) {
    for (std::int64_t column = 0; column < columns; column += lanes) {
      const bool is_whole = row + lanes <= rows && column + lanes <= columns;
      is_whole ? turn(row, column, lanes, lanes) : turn(row, column, rows - row, columns - column);
    }
  }
}

/// `transpose` for up to four rows, such as an image's planes, whose columns go `Pitch` apart with zeros between.
template <int Pitch, class From, class To>
WICK_INLINE void interleave(const From* in, std::int64_t in_pitch, To* out, std::int64_t rows, std::int64_t columns) {
  constexpr int lanes = Floats::lanes;
  for_each_vector<float>(columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
    Words planes[4];
    WICK_UNROLL
    for (int i = 0; i < 4; ++i)
      planes[i] =
          reinterpret_cast<Words>((i < rows ? Floats::load(in + i * in_pitch + column, count) : Floats(0)).packet);
    const std::int64_t values = count == lanes && column + lanes < columns ? lanes * Pitch : (count - 1) * Pitch + rows;
    for_each_constant<Pitch>([&](auto part) WICK_INLINED {
      constexpr int first = part * lanes;
      const Words mixed = [&]<int... I>(std::integer_sequence<int, I...>) WICK_INLINED {
        const Words low =
            __builtin_shufflevector(planes[0], planes[1], ((first + I) % Pitch % 2 * lanes + (first + I) / Pitch)...);
        const Words high =
            __builtin_shufflevector(planes[2], planes[3], ((first + I) % Pitch % 2 * lanes + (first + I) / Pitch)...);
        return __builtin_shufflevector(low, high, ((first + I) % Pitch / 2 * lanes + I)...);
      }
      (std::make_integer_sequence<int, lanes>{});
      if (values > first)
        store_copied<From>(Floats::of(reinterpret_cast<Floats::Packet>(mixed)), out + column * Pitch + first,
                           values - first);
    });
  });
}

/// `copy` among f32 and bf16, the types of all large tensors, with vectors wherever the strides allow.
template <class From, class To>
[[gnu::flatten]] void copy_floats(const CopyBlock& shared) {
  const CopyBlock block = shared;  // the stores below could alias the original
  const auto* const in = static_cast<const From*>(block.in);
  auto* const out = static_cast<To*>(block.out);
  const bool is_square_enough = block.rows >= 3 && block.columns >= 3;
  // The C library's copy is faster on long rows, but on AMD's processors only if both sides are aligned alike.
  const bool suits_library = std::is_same_v<From, To> && block.columns > 256 &&
                             (reinterpret_cast<std::uintptr_t>(in) - reinterpret_cast<std::uintptr_t>(out)) % 64 == 0;
  if (block.in_step == 1 && block.out_step == 1 && !suits_library) {
    for (std::int64_t row = 0; row < block.rows; ++row) {
      for_each_vector<float>(block.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
        store_copied<From>(Floats::load(in + row * block.in_pitch + column, count),
                           out + row * block.out_pitch + column, count);
      });
    }
  } else if (block.in_step == 1 && block.out_pitch == 1 && block.out_step >= 2 && block.out_step <= 4 &&
             (block.rows == block.out_step || (block.may_zero_gaps && block.rows < block.out_step))) {
    for_each_constant<3>([&](auto i) WICK_INLINED {
      if (block.out_step == i + 2) interleave<i + 2>(in, block.in_pitch, out, block.rows, block.columns);
    });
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

constexpr CopyLoops copy_loops() {
  // In the order of `DType`.
  using Types = std::tuple<BoolByte, std::uint8_t, std::int8_t, std::int32_t, std::int64_t, Eigen::half,
                           Eigen::bfloat16, float, double>;
  constexpr int count = kDTypes.size();
  CopyLoops loops{};
  [&]<int... Pair>(std::integer_sequence<int, Pair...>) {
    ((loops.between[Pair / count][Pair % count] =
          copy<std::tuple_element_t<Pair / count, Types>, std::tuple_element_t<Pair % count, Types>>),
     ...);
  }
  (std::make_integer_sequence<int, count * count>{});
  const auto between = [&](DType from, DType to) -> CopyLoop& {
    return loops.between[static_cast<int>(from)][static_cast<int>(to)];
  };
  between(DType::f32, DType::bf16) = copy_floats<float, BFloat16>;
  between(DType::bf16, DType::f32) = copy_floats<BFloat16, float>;
  // These move bits, so they serve any dtype of their size.
  between(DType::f32, DType::f32) = between(DType::i32, DType::i32) = copy_floats<float, float>;
  between(DType::bf16, DType::bf16) = between(DType::f16, DType::f16) = copy_floats<BFloat16, BFloat16>;
  return loops;
}

}  // namespace wick::cpu::WICK_ISA
