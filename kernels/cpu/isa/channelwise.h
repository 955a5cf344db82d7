#pragma once

#include "gemm.h"

namespace wick::cpu::WICK_ISA {

enum class Channelwise { depthwise, max_pool, avg_pool };

/// `Rows` windows from `first_row` on, for `count` channels from `channel` on. Several windows at once hide latency
/// and share each load of a weight.
template <class T, Channelwise Kind, int Rows>
WICK_INLINE void channelwise_tile(const ChannelwiseBlock<T>& block, std::int64_t first_row, std::int64_t channel,
                                  std::int64_t count) {
  using V = Vec<T>;
  const std::int64_t weight_pitch = (block.out.columns + V::lanes - 1) / V::lanes * V::lanes;
  V results[Rows];
  WICK_UNROLL
  for (int r = 0; r < Rows; ++r) {
    results[r] = V(Kind == Channelwise::max_pool ? -static_cast<T>(__builtin_inf()) : T{0});
  }
  for (std::int64_t tap = 0; tap < block.taps.count; ++tap) {
    const T* const* pixels = block.taps.pixels + tap * block.taps.tap_pitch + first_row;
    WICK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const V value = V::load(pixels[r] + channel, count);
      if constexpr (Kind == Channelwise::depthwise) {
        results[r] = fma(value, V::load(block.factors + tap * weight_pitch + channel), results[r]);
      } else if constexpr (Kind == Channelwise::max_pool) {
        results[r] = max(results[r], value);
      } else {
        results[r] = results[r] + value;
      }
    }
  }
  const ColumnFinish<T> finish(block.finish, channel, count);
  WICK_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const std::int64_t row = first_row + r;
    if constexpr (Kind == Channelwise::avg_pool) results[r] = results[r] / V(block.factors[row]);
    finish.store(results[r], row, block.out.data + row * block.out.pitch + channel);
  }
}

template <class T, Channelwise Kind, int Rows>
WICK_INLINE void channelwise_rows(const ChannelwiseBlock<T>& block, std::int64_t first_row) {
  constexpr int lanes = Vec<T>::lanes;
  std::int64_t channel = 0;
  for (; channel + lanes <= block.out.columns; channel += lanes)
    channelwise_tile<T, Kind, Rows>(block, first_row, channel, lanes);
  if (channel < block.out.columns)
    channelwise_tile<T, Kind, Rows>(block, first_row, channel, block.out.columns - channel);
}

template <class T, Channelwise Kind>
[[gnu::flatten]] void channelwise(const ChannelwiseBlock<T>& block) {
  constexpr int tile = 8;
  std::int64_t row = 0;
  for (; row + tile <= block.out.rows; row += tile) channelwise_rows<T, Kind, tile>(block, row);
  for (; row < block.out.rows; ++row) channelwise_rows<T, Kind, 1>(block, row);
}

template <class T>
constexpr WindowLoops<T> window_loops() {
  return {.lanes = Vec<T>::lanes,
          .panel_vectors = kPanelVectors,
          .tile_rows = tile_rows(kPanelVectors),
          .gemm = gemm<T>,
          .depthwise = channelwise<T, Channelwise::depthwise>,
          .max_pool = channelwise<T, Channelwise::max_pool>,
          .avg_pool = channelwise<T, Channelwise::avg_pool>};
}

}  // namespace wick::cpu::WICK_ISA
