#pragma once

#include "copy.h"
#include "elements.h"

namespace wick::cpu::WICK_ISA {

/// Values. Asking for memory this far ahead keeps more of it in flight than the hardware's prefetcher does.
inline constexpr int kStreamAhead = 2048;

WICK_INLINE Floats is_finite(Floats x) { return (x * Floats(0)).is_number(); }

WICK_INLINE bool has_nan(Floats x) {
  float lanes[Floats::lanes];
  x.store(lanes);
  bool found = false;
  for (const float lane : lanes) found = found || __builtin_isnan(lane);
  return found;
}

/// Zero times an infinity or a NaN is a NaN, which stays in a sum. The averages are read only if there is one.
[[gnu::flatten]] inline bool has_new_nonfinite(const float* averages, const float* values, std::int64_t size) {
  const Floats zero(0);
  Floats sums[4] = {zero, zero, zero, zero};
  for_each_strip<float>(size, [&](auto vectors, std::int64_t column, std::int64_t count) WICK_INLINED {
    constexpr int width = decltype(vectors)::value;
    WICK_UNROLL
    for (int i = 0; i < width; ++i) {
      __builtin_prefetch(values + column + i * Floats::lanes + kStreamAhead, 0, 2);
      sums[i] = fma(Floats::load(values + column + i * Floats::lanes, count), zero, sums[i]);
    }
  });
  if (!has_nan(sums[0] + sums[1] + sums[2] + sums[3])) return false;
  Floats sum = zero;
  for_each_vector<float>(size, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
    const Floats value = Floats::load(values + column, count);
    const Floats average = Floats::load(averages + column, count);
    const Floats fresh = select(value == average, zero, value * zero);
    sum = sum + select(value.is_number() | average.is_number(), fresh, zero);
  });
  return has_nan(sum);
}

[[gnu::flatten]] inline void blend(float* averages, const float* values, std::int64_t size, float weight) {
  for_each_vector<float>(size, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
    const Floats value = Floats::load(values + column, count);
    const Floats average = Floats::load(averages + column, count);
    __builtin_prefetch(values + column + kStreamAhead / 2, 0, 2);
    __builtin_prefetch(averages + column + kStreamAhead / 2, 0, 2);
    select(is_finite(average), fma(value - average, Floats(weight), average), value).store(averages + column, count);
  });
}

/// In steps that stay in L1 between the two reads.
[[gnu::flatten]] inline float to_half(const float* source, Half* target, std::int64_t size) {
  constexpr std::int64_t step = 512;
  const Floats zero(0);
  Floats largest[4] = {zero, zero, zero, zero};
  for (std::int64_t first = 0; first < size; first += step) {
    const std::int64_t length = size - first < step ? size - first : step;
    for_each_strip<float>(length, [&](auto vectors, std::int64_t column, std::int64_t count) WICK_INLINED {
      constexpr int width = decltype(vectors)::value;
      WICK_UNROLL
      for (int i = 0; i < width; ++i) {
        const float* const values = source + first + column + i * Floats::lanes;
        __builtin_prefetch(values + kStreamAhead, 0, 2);
        const Floats magnitude = abs(Floats::load(values, count));
        largest[i] = at_least(largest[i], magnitude & (magnitude < Floats(__builtin_inff())));
      }
    });
    copy<float, Eigen::half>({source + first, 0, 1, target + first, 0, 1, 1, length});
  }
  return fold_lanes<float, formulas::Maximum>(max(max(largest[0], largest[1]), max(largest[2], largest[3])));
}

}  // namespace wick::cpu::WICK_ISA
