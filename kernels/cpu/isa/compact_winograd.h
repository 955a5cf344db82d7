#pragma once

#include "winograd.h"

// F(4, 3) on weights that are transformed in registers. With few tiles, that takes less time than fetching four times
// as many transformed ones.
namespace wick::cpu::WICK_ISA {

/// The polynomial with these coefficients, at `point`.
WICK_INLINE Floats evaluated(Floats point, Floats constant, Floats linear, Floats square) {
  return fma(fma(square, point, linear), point, constant);
}

/// One row of positions. `filter_row(taps, x)` gives its share of the kernel's column `x`, less the factor `scale`.
template <class FilterRow>
WICK_INLINE void compact_row(const CompactBlock& block, int y, float scale, const FilterRow& filter_row) {
  using Scheme = Winograd<4>;
  constexpr int side = Scheme::sums;
  constexpr int lanes = Floats::lanes;
  constexpr int row_size = side * kCompactTiles * kCompactDepth;
  const float* const inputs = block.inputs + y * row_size;
  Floats sums[side][kCompactTiles];
  WICK_UNROLL
  for (int i = 0; i < side * kCompactTiles; ++i) sums[i / kCompactTiles][i % kCompactTiles] = Floats(0);

#pragma GCC unroll 1
  for (int k = 0; k < kCompactDepth; ++k) {
    const float* const taps = block.weights + k * 9 * lanes;
    // Each row fetches its sixth of the weights after next, and the next row's inputs.
    const float* const later_weights =
        block.weights + (2 * kCompactDepth * 9 + (y * kCompactDepth + k) * 3 / 2) * lanes;
    const float* const next_inputs = inputs + row_size + k * side * kCompactTiles;
    WICK_UNROLL
    for (int i = 0; i < 2; ++i) {
      __builtin_prefetch(later_weights + i * lanes, 0, 2);
      __builtin_prefetch(next_inputs + i * lanes);
    }
    const Floats left = filter_row(taps, 0);
    const Floats middle = filter_row(taps, 1);
    const Floats right = filter_row(taps, 2);
    const auto multiply = [&](int x, Floats weights) WICK_INLINED {
      WICK_UNROLL
      for (int tile = 0; tile < kCompactTiles; ++tile)
        sums[x][tile] = fma(Floats(inputs[(x * kCompactTiles + tile) * kCompactDepth + k]), weights, sums[x][tile]);
    };
    multiply(0, left);
    multiply(5, right);
    multiply(1, evaluated(Floats(Scheme::a), left, middle, right));
    multiply(2, evaluated(Floats(-Scheme::a), left, middle, right));
    multiply(3, evaluated(Floats(Scheme::b), left, middle, right));
    multiply(4, evaluated(Floats(-Scheme::b), left, middle, right));
  }

  WICK_UNROLL
  for (int i = 0; i < side * kCompactTiles; ++i) {
    const int x = i / kCompactTiles;
    float* const out = block.products + (y * side + x) * block.position_pitch + i % kCompactTiles * lanes;
    fma(sums[x][i % kCompactTiles], Floats(scale * Scheme::weight(x)), block.starts ? Floats(0) : Floats::load(out))
        .store(out);
  }
}

[[gnu::flatten]] inline void compact_products(const CompactBlock& shared) {
  using Scheme = Winograd<4>;
  const CompactBlock block = shared;  // the stores below could alias the original
  const auto tap = [](const float* taps, int y, int x)
                       WICK_INLINED { return Floats::load(taps + (y * 3 + x) * Floats::lanes); };
#pragma GCC unroll 1
  for (int y = 0; y < Scheme::sums; ++y) {
    if (y == 0 || y == 5) {
      compact_row(block, y, Scheme::weight(y),
                  [&](const float* taps, int x) WICK_INLINED { return tap(taps, y / 2, x); });
      continue;
    }
    const Floats point((y < 3 ? Scheme::a : Scheme::b) * (y % 2 == 1 ? 1.0F : -1.0F));
    compact_row(block, y, Scheme::weight(y), [&](const float* taps, int x) WICK_INLINED {
      return evaluated(point, tap(taps, 0, x), tap(taps, 1, x), tap(taps, 2, x));
    });
  }
}

WICK_INLINE void unchanged(const Floats* in, Floats* out) {
  for (int i = 0; i < 3; ++i) out[i] = in[i];
}

/// The sums take 24 registers, and each product reads its input from memory.
constexpr CompactWinogradLoops compact_winograd_loops() {
#ifdef __AVX512F__
  return {winograd_weights<3, unchanged>, compact_products};
#else
  return {};
#endif
}

}  // namespace wick::cpu::WICK_ISA
