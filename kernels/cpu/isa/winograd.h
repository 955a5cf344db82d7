#pragma once

#include "finish.h"

namespace wick::cpu::WICK_ISA {

using Floats = Vec<float>;

/// The one-dimensional transforms of F(M, 3): of a filter, of M + 2 inputs, and of M + 2 products.
template <int M>
struct Winograd;

/// Interpolates at 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  WICK_INLINE static void filter(const Floats* g, Floats* u) {
    const Floats half(0.5F);
    const Floats even = g[0] + g[2];
    u[0] = g[0];
    u[1] = (even + g[1]) * half;
    u[2] = (even - g[1]) * half;
    u[3] = g[2];
  }

  WICK_INLINE static void input(const Floats* d, Floats* v) {
    v[0] = d[0] - d[2];
    v[1] = d[1] + d[2];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  WICK_INLINE static void output(const Floats* m, Floats* y) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// Interpolates at 0, 1, -1, 2, -2 and infinity.
template <>
struct Winograd<4> {
  WICK_INLINE static void filter(const Floats* g, Floats* u) {
    const Floats even1 = g[0] + g[2];
    const Floats even2 = fma(Floats(4), g[2], g[0]);
    u[0] = g[0] * Floats(0.25F);
    u[1] = (even1 + g[1]) * Floats(-1.0F / 6);
    u[2] = (even1 - g[1]) * Floats(-1.0F / 6);
    u[3] = fma(Floats(2), g[1], even2) * Floats(1.0F / 24);
    u[4] = fma(Floats(-2), g[1], even2) * Floats(1.0F / 24);
    u[5] = g[2];
  }

  WICK_INLINE static void input(const Floats* d, Floats* v) {
    const Floats even1 = fma(Floats(-4), d[2], d[4]);
    const Floats odd1 = fma(Floats(-4), d[1], d[3]);
    const Floats even2 = d[4] - d[2];
    const Floats odd2 = d[3] - d[1];
    v[0] = fma(Floats(4), d[0] - d[2], even2);
    v[1] = even1 + odd1;
    v[2] = even1 - odd1;
    v[3] = fma(Floats(2), odd2, even2);
    v[4] = fma(Floats(-2), odd2, even2);
    v[5] = fma(Floats(-4), odd2, d[5] - d[3]);
  }

  WICK_INLINE static void output(const Floats* m, Floats* y) {
    const Floats even1 = m[1] + m[2];
    const Floats odd1 = m[1] - m[2];
    const Floats even2 = m[3] + m[4];
    const Floats odd2 = m[3] - m[4];
    y[0] = m[0] + even1 + even2;
    y[1] = fma(Floats(2), odd2, odd1);
    y[2] = fma(Floats(4), even2, even1);
    y[3] = fma(Floats(8), odd2, odd1) + m[5];
  }
};

/// Applies `Transform`, from `In` values to `Out`, down the columns of `load(y, x)` and then along the rows, and hands
/// the results to `store(y, x, value)`.
template <int In, int Out, void (*Transform)(const Floats*, Floats*), class Load, class Store>
WICK_INLINE void transform_tile(const Load& load, const Store& store) {
  Floats halfway[Out][In];
  WICK_UNROLL
  for (int x = 0; x < In; ++x) {
    Floats column[In];
    Floats transformed[Out];
    WICK_UNROLL
    for (int y = 0; y < In; ++y) column[y] = load(y, x);
    Transform(column, transformed);
    WICK_UNROLL
    for (int y = 0; y < Out; ++y) halfway[y][x] = transformed[y];
  }
  WICK_UNROLL
  for (int y = 0; y < Out; ++y) {
    Floats row[Out];
    Transform(halfway[y], row);
    WICK_UNROLL
    for (int x = 0; x < Out; ++x) store(y, x, row[x]);
  }
}

template <int M>
[[gnu::flatten]] void winograd_weights(const float* taps, std::int64_t count, float* out, std::int64_t position_pitch) {
  for (std::int64_t i = 0; i < count; i += Floats::lanes) {
    transform_tile<3, M + 2, Winograd<M>::filter>(
        [&](int y, int x) WICK_INLINED { return Floats::load(taps + (y * 3 + x) * count + i); },
        [&](int y, int x, Floats value) WICK_INLINED { value.store(out + (y * (M + 2) + x) * position_pitch + i); });
  }
}

template <int M>
[[gnu::flatten]] void winograd_input(const Taps<float>& taps, std::int64_t tiles, std::int64_t channels,
                                     const WinogradTiles& out) {
  constexpr int size = M + 2;
  const std::int64_t position_pitch = out.position_pitch;
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    const float* pixels[size * size];
    for (int tap = 0; tap < size * size; ++tap) pixels[tap] = taps.pixels[tap * taps.tap_pitch + tile];
    const auto transform = [&](std::int64_t channel, std::int64_t count) WICK_INLINED {
      float* position = out.data + tile * out.tile_pitch + channel;
      transform_tile<size, size, Winograd<M>::input>(
          [&](int y, int x) WICK_INLINED { return Floats::load(pixels[y * size + x] + channel, count); },
          [&](int /*y*/, int /*x*/, Floats value) WICK_INLINED {
            value.store(position);
            position += position_pitch;
          });
    };
    std::int64_t channel = 0;
    for (; channel + Floats::lanes <= channels; channel += Floats::lanes) transform(channel, Floats::lanes);
    if (channel < channels) transform(channel, channels - channel);
  }
}

template <int M>
[[gnu::flatten]] void winograd_output(const WinogradTiles& products, const WinogradOutput& out) {
  constexpr int size = M + 2;
  const OutputBlock<float> block = out.first_row;
  const std::int64_t position_pitch = products.position_pitch;
  const std::int64_t image_width = out.image_width;
  for (std::int64_t left = 0; left < block.rows; left += M) {
    const auto transform = [&](std::int64_t channel, std::int64_t count, std::int64_t height,
                               std::int64_t width) WICK_INLINED {
      const float* const tile = products.data + left / M * products.tile_pitch + channel;
      const ColumnFinish<float> finish(out.finish, channel, count);
      transform_tile<size, M, Winograd<M>::output>(
          [&](int y, int x) WICK_INLINED { return Floats::load(tile + (y * size + x) * position_pitch); },
          [&](int y, int x, Floats value) WICK_INLINED {
            const std::int64_t pixel = y * image_width + left + x;
            if (y < height && x < width) finish.store(value, pixel, block.data + pixel * block.pitch + channel);
          });
    };
    std::int64_t channel = 0;
    if (out.height >= M && left + M <= block.rows) {
      for (; channel + Floats::lanes <= block.columns; channel += Floats::lanes)
        transform(channel, Floats::lanes, M, M);
    }
    for (; channel < block.columns; channel += Floats::lanes) {
      transform(channel, block.columns - channel, out.height, block.rows - left);
    }
  }
}

template <int M>
constexpr WinogradTransforms winograd_transforms() {
  return {winograd_weights<M>, winograd_input<M>, winograd_output<M>};
}

}  // namespace wick::cpu::WICK_ISA
