#pragma once

#include "finish.h"

namespace wick::cpu::WICK_ISA {

inline constexpr int kPanelVectors = kVectorRegisters == 32 ? 4 : 2;

/// The most rows whose sums fit in registers beside a row of weights and the operands in flight.
constexpr int tile_rows(int vectors) {
#if defined(__FMA__) || defined(__aarch64__)
  constexpr int temporaries = 1;
#else
  constexpr int temporaries = 2;
#endif
  const int fitting = (kVectorRegisters - vectors - temporaries) / vectors;
  return fitting < 8 ? fitting : 8;  // each row also takes a general register
}

/// Walks through what comes next, a little at each pause between the steps of a tile.
struct Prefetcher {
  static constexpr int kFractionBits = 16;
  static constexpr int kFewestSteps = 4;

  /// Wide rows of weights need more touches to keep up.
  static constexpr int touches(std::size_t row_bytes) {
    return row_bytes > 2 * kCacheLine ? 2 * kFewestSteps : kFewestSteps;
  }

  /// Narrow tiles are short of load slots, so the pauses are no more than it takes to fetch everything.
  template <class T>
  WICK_INLINE Prefetcher(const GemmBlock<T>& block, std::int64_t tiles, int touches)
      : weights(reinterpret_cast<const char*>(block.upcoming)), groups(block.ahead.groups), steps(block.depth) {
    const auto bytes = static_cast<unsigned>(weights != nullptr ? block.upcoming_size * sizeof(T) : 0);
    const auto count = static_cast<unsigned>(block.ahead.count);
    const auto depth = static_cast<unsigned>(block.depth);
    if ((bytes == 0 && count == 0) || depth == 0) return;
    const auto parts = [](unsigned whole, unsigned part) { return (whole + part - 1) / part; };
    const auto at_most = [](unsigned a, unsigned b) { return a < b ? a : b; };
    const auto at_least = [](unsigned a, unsigned b) { return a > b ? a : b; };
    const auto runs = static_cast<unsigned>(tiles * block.taps.count);
    const unsigned wanted = at_least(parts(bytes, touches * kCacheLine), count);
    steps = parts(depth, parts(wanted, runs) * kFewestSteps) * kFewestSteps;
    const unsigned pauses = runs * parts(depth, steps);
    weights_step = at_most(parts(bytes, pauses), touches * kCacheLine);
    group_step = (at_most(count, pauses) << kFractionBits) / pauses;
  }

  template <int Touches>
  WICK_INLINE void advance() {
    if (weights_step != 0) {
      WICK_UNROLL
      for (int i = 0; i < Touches; ++i) __builtin_prefetch(weights + i * kCacheLine, 0, 2);
      weights += weights_step;
    }
    if (group_step != 0) {
      const LineGroup lines = groups[group >> kFractionBits];
      WICK_UNROLL
      for (int i = 0; i < LineGroup::kCount; ++i) __builtin_prefetch(lines.first + i * lines.step, 0, 2);
      group += group_step;
    }
  }

  const char* weights;
  const LineGroup* groups;
  std::int64_t steps;  ///< from pause to pause
  std::int64_t weights_step = 0;
  std::int64_t group = 0;
  std::int64_t group_step = 0;
};

struct PlainProduct {
  template <class V>
  WICK_INLINE static V add_to(V sum, V a, V b) {
    return fma(a, b, sum);
  }

  template <class V>
  WICK_INLINE static V value_of(V sum) {
    return sum;
  }
};

/// A pair of bf16 numbers may lie at any even address.
template <class T>
WICK_INLINE T read(const T* from) {
  T value;
  std::memcpy(&value, static_cast<const void*>(from), sizeof value);
  return value;
}

/// The sums of a panel of one vector, which would wait for a load before each product. Here a load brings two
/// neighbouring values of a row, which meet two rows of weights that are interleaved to match.
template <int Rows>
class DoubleSteps {
 public:
  WICK_INLINE DoubleSteps() {
    WICK_UNROLL
    for (int r = 0; r < Rows; ++r) low_[r] = high_[r] = Floats(0);
  }

  WICK_INLINE void step(const float* const* rows, std::int64_t k, Floats first, Floats second) {
    const Floats low = interleaved<0>(first, second);
    const Floats high = interleaved<2>(first, second);
    WICK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Vec<double> pair(read(reinterpret_cast<const double*>(rows[r] + k)));
      const Floats values = Floats::of(reinterpret_cast<Floats::Packet>(pair.packet));
      low_[r] = fma(values, low, low_[r]);
      high_[r] = fma(values, high, high_[r]);
    }
  }

  WICK_INLINE void add_to(Floats (&sums)[Rows][1]) const {
    WICK_UNROLL
    for (int r = 0; r < Rows; ++r)
      sums[r][0] = sums[r][0] + every_other<0>(low_[r], high_[r]) + every_other<1>(low_[r], high_[r]);
  }

 private:
  /// In each four lanes, from `First` on: one of `a`, one of `b`, and the next of each.
  template <int First>
  WICK_INLINE static Floats interleaved(Floats a, Floats b) {
    return a.shuffled(b, [](int i) { return i / 4 * 4 + First + i % 4 / 2 + i % 2 * Floats::lanes; });
  }

  /// In each four lanes, every other one from `First` on: two of `a`, and two of `b`.
  template <int First>
  WICK_INLINE static Floats every_other(Floats a, Floats b) {
    return a.shuffled(b, [](int i) { return i / 4 * 4 + First + i % 2 * 2 + i % 4 / 2 * Floats::lanes; });
  }

  Floats low_[Rows];
  Floats high_[Rows];
};

/// `Rows` rows from `first_row` on, against the whole panel.
template <class T, class Product, int Rows, int Vectors>
WICK_INLINE void gemm_tile(const GemmBlock<T>& block, std::int64_t first_row, Prefetcher& prefetcher) {
  using V = Vec<T>;
  constexpr std::int64_t width = Vectors * V::lanes;
  const std::int64_t out_pitch = block.out.pitch;
  T* const out = block.out.data + first_row * out_pitch;

  V sums[Rows][Vectors];
  const auto each_sum = [&](const auto& step) WICK_INLINED {
    WICK_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) step(sums[i / Vectors][i % Vectors], i * V::lanes);
  };
  each_sum([](V& sum, int /*offset*/) WICK_INLINED { sum = V(0); });

  constexpr bool has_double_steps = Vectors == 1 && V::lanes == 16 && std::is_same_v<Product, PlainProduct>;
  [[maybe_unused]] DoubleSteps<Rows> double_steps;
  const T* weights = block.weights;
  const std::int64_t weights_pitch = block.weights_pitch != 0 ? block.weights_pitch : width;
  const std::int64_t step = block.depth_step;
  const std::int64_t end = block.depth * step;
  for (std::int64_t tap = 0; tap < block.taps.count; ++tap) {
    const T* matrix = block.matrix;
    if (block.terms != nullptr) {
      matrix += block.terms[tap].matrix_offset;
      weights = block.weights + block.terms[tap].weights_row * weights_pitch;
    }
    const T* rows[Rows];
    WICK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      rows[r] = block.taps.pixels != nullptr
                    ? block.taps.pixels[tap * block.taps.tap_pitch + first_row + r] + block.taps.offset
                    : matrix + (first_row + r) * block.matrix_pitch;
    }
    for (std::int64_t k = 0; k < end;) {
      prefetcher.advance<Prefetcher::touches(Vectors * sizeof(V))>();
      const std::int64_t pause = k + prefetcher.steps * step < end ? k + prefetcher.steps * step : end;
      if constexpr (has_double_steps) {
        for (; block.may_step_doubly && k + 1 < pause; k += 2, weights += 2 * weights_pitch)
          double_steps.step(rows, k, V::load(weights), V::load(weights + weights_pitch));
        if (k == pause) continue;
      }
      do {
        keep_out_of_masks();
        V row_of_weights[Vectors];
        WICK_UNROLL
        for (int v = 0; v < Vectors; ++v) row_of_weights[v] = V::load(weights + v * V::lanes);
        WICK_UNROLL
        for (int r = 0; r < Rows; ++r) {
          const V value(read(rows[r] + k));
          WICK_UNROLL
          for (int v = 0; v < Vectors; ++v) sums[r][v] = Product::add_to(sums[r][v], value, row_of_weights[v]);
        }
        weights += weights_pitch;
        k += step;
      } while (k < pause);
    }
  }

  if constexpr (has_double_steps) double_steps.add_to(sums);
  // Earlier sums join at the end, since a long sum that is made of short ones rounds less.
  if (block.partial != nullptr) {
    const T* const earlier = block.partial + first_row * width;
    each_sum([&](V& sum, int offset) WICK_INLINED { sum = sum + V::load(earlier + offset); });
  }
  if (block.is_raw)
    return each_sum([&](V& sum, int offset) WICK_INLINED { Product::value_of(sum).store(out + offset); });
  const std::int64_t last_count = block.out.columns - (Vectors - 1) * V::lanes;
  WICK_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    V column[Rows];
    WICK_UNROLL
    for (int r = 0; r < Rows; ++r) column[r] = Product::value_of(sums[r][v]);
    ColumnFinish<T>(block.finish, v * V::lanes, v + 1 < Vectors ? V::lanes : last_count)
        .store(column, Rows, first_row, out + v * V::lanes, out_pitch);
  }
}

template <class T, class Product, int Rows, int Vectors>
[[gnu::flatten, gnu::noinline]] void gemm_tiles(const GemmBlock<T>& block, std::int64_t first_row, std::int64_t tiles,
                                                Prefetcher& shared) {
  Prefetcher prefetcher = shared;
  for (std::int64_t tile = 0; tile < tiles; ++tile)
    gemm_tile<T, Product, Rows, Vectors>(block, first_row + tile * Rows, prefetcher);
  shared = prefetcher;
}

template <class T, class Product, int Vectors>
WICK_INLINE void gemm_panel(const GemmBlock<T>& block) {
  // Tiles of nearly equal height: a last tile of one or two rows could not hide the latency of its sums.
  constexpr int tallest = tile_rows(Vectors);
  const std::int64_t tiles = (block.out.rows + tallest - 1) / tallest;
  const std::int64_t short_height = block.out.rows / tiles;
  const std::int64_t taller_tiles = block.out.rows % tiles;

  Prefetcher prefetcher(block, tiles, Prefetcher::touches(Vectors * sizeof(Vec<T>)));
  for_each_constant<tallest>([&](auto h) {
    if (taller_tiles > 0 && short_height == h)
      gemm_tiles<T, Product, h + 1, Vectors>(block, (tiles - taller_tiles) * h, taller_tiles, prefetcher);
    if (short_height == h + 1) gemm_tiles<T, Product, h + 1, Vectors>(block, 0, tiles - taller_tiles, prefetcher);
  });
}

template <class T, class Product = PlainProduct>
void gemm(const GemmBlock<T>& block) {
  const std::int64_t vectors = (block.out.columns + Vec<T>::lanes - 1) / Vec<T>::lanes;
  for_each_constant<kPanelVectors>([&](auto v) {
    if (vectors == v + 1) gemm_panel<T, Product, v + 1>(block);
  });
}

}  // namespace wick::cpu::WICK_ISA
