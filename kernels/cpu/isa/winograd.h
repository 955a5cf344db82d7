#pragma once

#include "finish.h"

namespace wick::cpu::WICK_ISA {

/// `even` plus and minus `factor * odd`.
WICK_INLINE void both_signs(Floats even, float factor, Floats odd, Floats* pair) {
  pair[0] = fma(Floats(factor), odd, even);
  pair[1] = fma(Floats(-factor), odd, even);
}

/// The one-dimensional transforms of F(M, 3): of a filter, of M + 2 inputs, and of M + 2 products. The
/// adjoints of the first and the last serve the gradient of the filter.
template <int M>
struct Winograd;

/// Interpolates at 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  static constexpr int results = 2;
  static constexpr int sums = 4;

  /// The most that `input` can give at a position, from inputs up to 1.
  static constexpr float input_gain(int /*position*/) { return 2; }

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

  WICK_INLINE static void output_adjoint(const Floats* y, Floats* m) {
    m[0] = y[0];
    m[1] = y[0] + y[1];
    m[2] = y[0] - y[1];
    m[3] = y[1];
  }

  WICK_INLINE static void filter_adjoint(const Floats* u, Floats* g) {
    const Floats even = (u[1] + u[2]) * Floats(0.5F);
    g[0] = u[0] + even;
    g[1] = (u[1] - u[2]) * Floats(0.5F);
    g[2] = even + u[3];
  }
};

/// Interpolates at 0, a, -a, b, -b and infinity. These points round half as much as the usual 1 and 2, and their powers
/// are exact.
template <>
struct Winograd<4> {
  static constexpr int results = 4;
  static constexpr int sums = 6;
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;

  // For each finite point, one over the product of its distances to the others.
  static constexpr float weight_0 = 1 / (a * a * b * b);
  static constexpr float weight_a = 1 / (2 * a * a * (a * a - b * b));
  static constexpr float weight_b = 1 / (2 * b * b * (b * b - a * a));

  static constexpr float weight(int position) {
    return position == 0 ? weight_0 : position < 3 ? weight_a : position < 5 ? weight_b : 1;
  }

  static constexpr float input_gain(int position) {
    if (position == 0 || position == 5) return (1 + a * a) * (1 + b * b);
    return position < 3 ? (1 + b * b) * (1 + a) : (1 + a * a) * (1 + b);
  }

  WICK_INLINE static void filter(const Floats* g, Floats* u) {
    u[0] = g[0] * Floats(weight_0);
    both_signs(fma(Floats(a * a), g[2], g[0]) * Floats(weight_a), a * weight_a, g[1], u + 1);
    both_signs(fma(Floats(b * b), g[2], g[0]) * Floats(weight_b), b * weight_b, g[1], u + 3);
    u[5] = g[2];
  }

  WICK_INLINE static void input(const Floats* d, Floats* v) {
    const Floats even_a = fma(Floats(-b * b), d[2], d[4]);
    const Floats odd_a = fma(Floats(-b * b), d[1], d[3]);
    v[0] = fma(Floats(-a * a), fma(Floats(-b * b), d[0], d[2]), even_a);
    both_signs(even_a, a, odd_a, v + 1);
    both_signs(fma(Floats(-a * a), d[2], d[4]), b, fma(Floats(-a * a), d[1], d[3]), v + 3);
    v[5] = fma(Floats(-a * a), odd_a, fma(Floats(-b * b), d[3], d[5]));
  }

  WICK_INLINE static void output(const Floats* m, Floats* y) {
    const Floats even_a = m[1] + m[2];
    const Floats odd_a = (m[1] - m[2]) * Floats(a);
    const Floats even_b = m[3] + m[4];
    const Floats odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = fma(Floats(b), odd_b, odd_a);
    y[2] = fma(Floats(b * b), even_b, even_a * Floats(a * a));
    y[3] = fma(Floats(b * b * b), odd_b, fma(Floats(a * a), odd_a, m[5]));
  }

  WICK_INLINE static void output_adjoint(const Floats* y, Floats* m) {
    m[0] = y[0];
    both_signs(fma(Floats(a * a), y[2], y[0]), a, fma(Floats(a * a), y[3], y[1]), m + 1);
    both_signs(fma(Floats(b * b), y[2], y[0]), b, fma(Floats(b * b), y[3], y[1]), m + 3);
    m[5] = y[3];
  }

  WICK_INLINE static void filter_adjoint(const Floats* u, Floats* g) {
    const Floats even_a = (u[1] + u[2]) * Floats(weight_a);
    const Floats even_b = (u[3] + u[4]) * Floats(weight_b);
    g[0] = fma(Floats(weight_0), u[0], even_a + even_b);
    g[1] = fma(Floats(b * weight_b), u[3] - u[4], (u[1] - u[2]) * Floats(a * weight_a));
    g[2] = fma(Floats(b * b), even_b, fma(Floats(a * a), even_a, u[5]));
  }
};

/// Four results at stride 2. The five even inputs go through F(4, 2), at a, -a, b, -b and 0, which round least. The odd
/// ones only meet the middle tap; they are mixed so that their products can join the sums of the first four points.
struct StridedWinograd {
  static constexpr int results = 4;
  static constexpr int sums = 5;
  static constexpr float a = 0.75F;
  static constexpr float b = 2.25F;

  /// The middle tap, then one for each sum.
  WICK_INLINE static void filter(const Floats* g, Floats* u) {
    constexpr float weight = 1 / (2 * (a * a - b * b));
    u[0] = g[1] * Floats(weight);
    both_signs(g[0] * Floats(weight / (a * a)), weight / a, g[2], u + 1);
    both_signs(g[0] * Floats(-weight / (b * b)), -weight / b, g[2], u + 3);
    u[5] = g[0] * Floats(1 / (a * a * b * b));
  }

  /// One from the even inputs for each sum, then four from the odd ones.
  WICK_INLINE static void input(const Floats* d, Floats* v) {
    const Floats even_a = fma(Floats(-b * b), d[4], d[8]);
    both_signs(even_a, a, fma(Floats(-b * b), d[2], d[6]), v);
    both_signs(fma(Floats(-a * a), d[4], d[8]), b, fma(Floats(-a * a), d[2], d[6]), v + 2);
    v[4] = fma(Floats(-a * a), fma(Floats(-b * b), d[0], d[4]), even_a);
    both_signs(fma(Floats(-b * b), d[1], d[5]), 1 / a, fma(Floats(-b * b), d[3], d[7]), v + 5);
    both_signs(Floats(a * a) * d[1] - d[5], -1 / b, fma(Floats(-a * a), d[3], d[7]), v + 7);
  }

  WICK_INLINE static void output(const Floats* m, Floats* y) {
    const Floats even_a = m[0] + m[1];
    const Floats odd_a = (m[0] - m[1]) * Floats(a);
    const Floats even_b = m[2] + m[3];
    const Floats odd_b = m[2] - m[3];
    y[0] = m[4] + even_a + even_b;
    y[1] = fma(Floats(b), odd_b, odd_a);
    y[2] = fma(Floats(b * b), even_b, even_a * Floats(a * a));
    y[3] = fma(Floats(b * b * b), odd_b, odd_a * Floats(a * a));
  }
};

/// Applies `Transform`, from `In` values to `Out`, down the columns of `load(y, x)` and then along the rows, and hands
/// the results to `store(y, x, value)` in order. Each of the `Passes` loads anew, and makes its share of the rows.
template <int In, int Out, void (*Transform)(const Floats*, Floats*), int Passes = 1, class Load, class Store>
WICK_INLINE void transform_tile(const Load& load, const Store& store) {
  constexpr int rows = (Out + Passes - 1) / Passes;
  for_each_constant<Passes>([&](auto pass) WICK_INLINED {
    Floats halfway[Out][In];
    WICK_UNROLL
    for (int x = 0; x < In; ++x) {
      Floats column[In];
      Floats transformed[Out];
      WICK_UNROLL
      for (int y = 0; y < In; ++y) column[y] = load(y, x).in_register();
      Transform(column, transformed);
      WICK_UNROLL
      for (int y = 0; y < Out; ++y) halfway[y][x] = transformed[y];
    }
    constexpr int end = pass + 1 < Passes ? (pass + 1) * rows : Out;
    WICK_UNROLL
    for (int y = pass * rows; y < end; ++y) {
      Floats row[Out];
      Transform(halfway[y], row);
      WICK_UNROLL
      for (int x = 0; x < Out; ++x) store(y, x, row[x]);
    }
  });
}

template <int Size, void (*Transform)(const Floats*, Floats*)>
[[gnu::flatten]] void winograd_weights(const float* const* shared_taps, std::int64_t pitch,
                                       const OutputBlock<float>& shared, std::int64_t position_pitch) {
  const OutputBlock<float> out = shared;  // the stores below could alias the originals
  const float* taps[9];
  std::memcpy(taps, shared_taps, sizeof taps);
  for (std::int64_t row = 0; row < out.rows; ++row) {
    for (std::int64_t column = 0; column < out.columns; column += Floats::lanes) {
      float* position = out.data + row * out.pitch + column;
      transform_tile<3, Size, Transform>(
          [&](int y, int x) WICK_INLINED { return Floats::load(taps[y * 3 + x] + row * pitch + column); },
          [&](int /*y*/, int /*x*/, Floats value) WICK_INLINED {
            value.store(position);
            position = opaque(position + position_pitch);
          });
    }
  }
}

template <int M>
[[gnu::flatten]] void winograd_weight_gradient(const float* sums, std::int64_t position_pitch, std::int64_t count,
                                               float* taps) {
  for (std::int64_t i = 0; i < count; i += Floats::lanes) {
    transform_tile<M + 2, 3, Winograd<M>::filter_adjoint>(
        [&](int y, int x) WICK_INLINED { return Floats::load(sums + (y * (M + 2) + x) * position_pitch + i); },
        [&](int y, int x, Floats value) WICK_INLINED { value.store(taps + (y * 3 + x) * count + i, count - i); });
  }
}

/// Transforms tiles of `In` by `In` pixels.
template <int In, int Out, void (*Transform)(const Floats*, Floats*), class Source>
[[gnu::flatten]] void winograd_pixels(const Taps<Source>& taps, std::int64_t tiles, std::int64_t channels,
                                      const WinogradTiles& out) {
  // Loading twice costs less than spilling what lies between the two steps, unless each load has to widen.
  constexpr int passes = In * Out > 24 && kVectorRegisters == 32 && std::is_same_v<Source, float> ? 2 : 1;
  const std::int64_t position_pitch = out.position_pitch;
  const std::int64_t tile_pitch = out.tile_pitch;
  float* const first = out.data;
  const std::int64_t tap_pitch = taps.tap_pitch;
  const std::int64_t offset = taps.offset;
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    const Source* pixels[In * In];
    for (int tap = 0; tap < In * In; ++tap) pixels[tap] = taps.pixels[tap * tap_pitch + tile] + offset;
    for_each_vector<float>(channels, [&](std::int64_t channel, std::int64_t count) WICK_INLINED {
      const Source* const* const own = opaque(pixels);
      float* position = first + tile * tile_pitch + channel;
      transform_tile<In, Out, Transform, passes>(
          [&](int y, int x) WICK_INLINED { return Floats::load(own[y * In + x] + channel, count); },
          [&](int /*y*/, int /*x*/, Floats value) WICK_INLINED {
            value.store(position);
            position = opaque(position + position_pitch);
          });
    });
  }
}

template <class Scheme>
[[gnu::flatten]] void winograd_output(const WinogradTiles& products, const WinogradOutput& out) {
  constexpr int side = Scheme::results;
  constexpr int size = Scheme::sums;
  const OutputBlock<float> block = out.first_row;  // the stores below could alias the originals
  const Finish<float> own_finish = out.finish;
  const std::int64_t position_pitch = products.position_pitch;
  const std::int64_t image_width = out.image_width;
  const std::int64_t line_pitch = out.line_pitch;
  for (std::int64_t left = 0; left < block.rows; left += side) {
    const Floats scale(products.scales != nullptr ? products.scales[left / side] : 1);
    const auto transform = [&](std::int64_t channel, std::int64_t count, std::int64_t height,
                               std::int64_t width) WICK_INLINED {
      const float* column = products.data + left / side * products.tile_pitch + channel;
      const float* position = nullptr;
      const auto load = [&](int y, int x) WICK_INLINED {
        if (y == 0 && x > 0) column += position_pitch;
        position = opaque(y == 0 ? column : position + size * position_pitch);
        return Floats::load(position);
      };
      const ColumnFinish<float> finish(own_finish, channel, count);
      std::int64_t row = opaque(left);
      float* results = block.data + left * block.pitch + channel;
      Floats line[side];
      transform_tile<size, side, Scheme::output>(load, [&](int y, int x, Floats value) WICK_INLINED {
        line[x] = value * scale;
        if (x + 1 < side || y >= height) return;
        finish.store(line, width, row, results, block.pitch);
        row = opaque(row + image_width);
        results = opaque(results + line_pitch);
      });
    };
    std::int64_t channel = 0;
    if (out.height >= side && left + side <= block.rows) {
      for (; channel + Floats::lanes <= block.columns; channel += Floats::lanes)
        transform(channel, Floats::lanes, side, side);
    }
    for (; channel < block.columns; channel += Floats::lanes) {
      transform(channel, block.columns - channel, out.height, block.rows - left);
    }
  }
}

template <int M, class Source>
constexpr WinogradReaders<Source> winograd_readers() {
  return {winograd_pixels<M + 2, M + 2, Winograd<M>::input, Source>,
          winograd_pixels<M, M + 2, Winograd<M>::output_adjoint, Source>};
}

template <int M>
constexpr WinogradTransforms winograd_transforms() {
  return {winograd_weights<M + 2, Winograd<M>::filter>, winograd_readers<M, float>(), winograd_output<Winograd<M>>,
          winograd_weight_gradient<M>};
}

constexpr StridedWinogradTransforms strided_winograd_transforms() {
  return {winograd_weights<6, StridedWinograd::filter>, winograd_pixels<9, 9, StridedWinograd::input, float>,
          winograd_output<StridedWinograd>};
}

}  // namespace wick::cpu::WICK_ISA
