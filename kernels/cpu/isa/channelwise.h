#pragma once

#include "gemm.h"

namespace wick::cpu::WICK_ISA {

/// Values. Pooling waits for memory, and visits it in an order that the hardware's prefetcher does not follow.
inline constexpr int kPoolLookAhead = 2048;

enum class Channelwise { depthwise, max_pool, max_pool_with_winners, avg_pool };

/// `Rows` windows from `first_row` on, for `count` channels from `channel` on. Several windows at once hide latency
/// and share each load of a weight.
template <class T, Channelwise Kind, int Rows, class Source>
WICK_INLINE void channelwise_tile(const ChannelwiseBlock<T, Source>& block, std::int64_t first_row,
                                  std::int64_t channel, std::int64_t count) {
  using V = Vec<T>;
  const std::int64_t weight_pitch = (block.out.columns + V::lanes - 1) / V::lanes * V::lanes;
  V results[Rows];
  V winners[Rows];
  WICK_UNROLL
  for (int r = 0; r < Rows; ++r) {
    results[r] =
        V(Kind == Channelwise::depthwise || Kind == Channelwise::avg_pool ? T{0} : -static_cast<T>(__builtin_inf()));
    winners[r] = V(0);
  }
  for (std::int64_t tap = 0; tap < block.taps.count; ++tap) {
    const Source* const* pixels = block.taps.pixels + tap * block.taps.tap_pitch + first_row;
    WICK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const V value = V::load(pixels[r] + channel, count);
      if constexpr (Kind != Channelwise::depthwise) __builtin_prefetch(pixels[r] + channel + kPoolLookAhead, 0, 2);
      if constexpr (Kind == Channelwise::depthwise) {
        results[r] = fma(value, V::load(block.factors + tap * weight_pitch + channel), results[r]);
      } else if constexpr (Kind == Channelwise::avg_pool) {
        results[r] = results[r] + value;
      } else {
        // The first of equal values wins, or the last NaN.
        const V candidate = select(value <= results[r], winners[r], V(static_cast<T>(tap)));
        results[r] = max(results[r], value);
        winners[r] = select(results[r].is_number(), candidate, select(value.is_number(), winners[r], candidate));
      }
    }
  }
  WICK_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const std::int64_t row = first_row + r;
    if constexpr (Kind == Channelwise::avg_pool) results[r] = results[r] / V(block.factors[row]);
    if constexpr (Kind == Channelwise::max_pool_with_winners)
      winners[r].store(block.winners + row * block.out.pitch + channel, count);
  }
  ColumnFinish<T>(block.finish, channel, count)
      .store(results, Rows, first_row, block.out.data + first_row * block.out.pitch + channel, block.out.pitch);
}

template <class T, Channelwise Kind, int Rows, class Source>
WICK_INLINE void channelwise_rows(const ChannelwiseBlock<T, Source>& block, std::int64_t first_row) {
  constexpr int lanes = Vec<T>::lanes;
  std::int64_t channel = 0;
  for (; channel + lanes <= block.out.columns; channel += lanes)
    channelwise_tile<T, Kind, Rows>(block, first_row, channel, lanes);
  if (channel < block.out.columns)
    channelwise_tile<T, Kind, Rows>(block, first_row, channel, block.out.columns - channel);
}

template <class T, Channelwise Kind, class Source = T>
[[gnu::flatten]] void channelwise(const ChannelwiseBlock<T, Source>& shared) {
  const ChannelwiseBlock<T, Source> block = shared;  // the stores below could alias the original
  constexpr int tile = 8;
  std::int64_t row = 0;
  for (; row + tile <= block.out.rows; row += tile) channelwise_rows<T, Kind, tile>(block, row);
  for (; row < block.out.rows; ++row) channelwise_rows<T, Kind, 1>(block, row);
}

template <class T>
[[gnu::flatten]] void spread(const SpreadBlock<T>& shared) {
  using V = Vec<T>;
  const SpreadBlock<T> block = shared;  // the stores below could alias the original
  for (std::int64_t window = 0; window < block.windows; ++window) {
    for_each_vector<T>(block.channels, [&](std::int64_t channel, std::int64_t count) WICK_INLINED {
      const V grad = V::load(block.grads + window * block.pitch + channel, count);
      const bool averages = block.winners == nullptr;
      const V share = averages ? grad / V(block.divisors[window]) : grad;
      const V winners = averages ? V(0) : V::load(block.winners + window * block.pitch + channel, count);
      V number(0);
      for (std::int64_t tap = 0; tap < block.taps.count; ++tap, number = number + V(averages ? 0 : 1)) {
        T* const pixel =
            const_cast<T*>(block.taps.pixels[tap * block.taps.tap_pitch + window]) + block.taps.offset + channel;
        (V::load(pixel, count) + (share & (winners == number))).store(pixel, count);
      }
    });
  }
}

template <class T>
[[gnu::flatten]] void gather(const Taps<T>& shared_taps, std::int64_t channels, const OutputBlock<T>& shared) {
  const Taps<T> taps = shared_taps;
  const OutputBlock<T> out = shared;
  for (std::int64_t window = 0; window < out.rows; ++window) {
    for (std::int64_t tap = 0; tap < taps.count; ++tap) {
      const T* const pixel = taps.pixels[tap * taps.tap_pitch + window] + taps.offset;
      T* const to = out.data + window * out.pitch + tap * channels;
      for_each_vector<T>(channels, [&](std::int64_t channel, std::int64_t count)
                                       WICK_INLINED { Vec<T>::load(pixel + channel, count).store(to + channel); });
    }
  }
}

template <class T>
[[gnu::flatten]] void correlate(const Taps<T>& taps, const Taps<T>& grads, std::int64_t windows,
                                const OutputBlock<T>& sums) {
  using V = Vec<T>;
  for (std::int64_t tap = 0; tap < taps.count; ++tap) {
    for_each_strip<T>(sums.columns, [&](auto vectors, std::int64_t channel, std::int64_t count) WICK_INLINED {
      constexpr int width = decltype(vectors)::value;
      V totals[width];
      WICK_UNROLL
      for (int i = 0; i < width; ++i) totals[i] = V(0);
      for (std::int64_t window = 0; window < windows; ++window) {
        const T* const pixel = taps.pixels[tap * taps.tap_pitch + window] + taps.offset + channel;
        const T* const grad = grads.pixels[window] + grads.offset + channel;
        WICK_UNROLL
        for (int i = 0; i < width; ++i)
          totals[i] = fma(V::load(pixel + i * V::lanes, count), V::load(grad + i * V::lanes, count), totals[i]);
      }
      T* const out = sums.data + tap * sums.pitch + channel;
      WICK_UNROLL
      for (int i = 0; i < width; ++i) (totals[i] + V::load(out + i * V::lanes, count)).store(out + i * V::lanes, count);
    });
  }
}

template <class T>
constexpr WindowLoops<T> window_loops() {
  return {.lanes = Vec<T>::lanes,
          .panel_vectors = kPanelVectors,
          .tile_rows = tile_rows(kPanelVectors),
          .gemm = gemm<T>,
          .depthwise = channelwise<T, Channelwise::depthwise>,
          .max_pool = channelwise<T, Channelwise::max_pool>,
          .max_pool_with_winners = channelwise<T, Channelwise::max_pool_with_winners>,
          .avg_pool = channelwise<T, Channelwise::avg_pool>,
          .spread = spread<T>,
          .gather = gather<T>,
          .correlate = correlate<T>};
}

}  // namespace wick::cpu::WICK_ISA
