#pragma once

#include "finish.h"

namespace wick::cpu::WICK_ISA {

/// `kSlidingWindows` neighbouring windows from `first` on, for one vector of channels. Each pixel is loaded once for
/// all the windows that cover it.
template <int Width, int Stride, class Source>
WICK_INLINE void slide_tile(const ChannelwiseBlock<float, Source>& block, std::int64_t first, std::int64_t channel,
                            std::int64_t count) {
  const std::int64_t weight_pitch = (block.out.columns + Floats::lanes - 1) / Floats::lanes * Floats::lanes;
  Floats sums[kSlidingWindows];
  WICK_UNROLL
  for (int i = 0; i < kSlidingWindows; ++i) sums[i] = Floats(0);
  const float* factors = block.factors + channel;
  for (std::int64_t y = 0; y < block.taps.count; ++y) {
    const Source* const* pixels = block.taps.pixels + y * block.taps.tap_pitch + first * Stride;
    Floats weights[Width];
    WICK_UNROLL
    for (int x = 0; x < Width; ++x, factors += weight_pitch) weights[x] = Floats::load(factors);
    WICK_UNROLL
    for (int x = 0; x < (kSlidingWindows - 1) * Stride + Width; ++x) {
      const Floats value = Floats::load(pixels[x] + channel, count);
      WICK_UNROLL
      for (int i = 0; i < kSlidingWindows; ++i) {
        if (const int tap = x - i * Stride; tap >= 0 && tap < Width) sums[i] = fma(value, weights[tap], sums[i]);
      }
    }
  }
  ColumnFinish<float>(block.finish, channel, count)
      .store(sums, block.out.rows - first, first, block.out.data + first * block.out.pitch + channel, block.out.pitch);
}

template <int Width, int Stride, class Source>
[[gnu::flatten]] void slide(const ChannelwiseBlock<float, Source>& shared) {
  const ChannelwiseBlock<float, Source> block = shared;  // the stores below could alias the original
  for (std::int64_t first = 0; first < block.out.rows; first += kSlidingWindows) {
    for_each_vector<float>(block.out.columns, [&](std::int64_t channel, std::int64_t count) WICK_INLINED {
      slide_tile<Width, Stride>(block, first, channel, count);
    });
  }
}

template <class Source>
constexpr SlidingLoops<Source> sliding_loops() {
  return {{{slide<3, 1, Source>, slide<3, 2, Source>},
           {slide<5, 1, Source>, slide<5, 2, Source>},
           {slide<7, 1, Source>, slide<7, 2, Source>}}};
}

}  // namespace wick::cpu::WICK_ISA
