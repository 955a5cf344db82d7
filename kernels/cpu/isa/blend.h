#pragma once

#include "../microkernels.h"
#include "simd.h"

namespace wick::cpu::WICK_ISA {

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
    for (int i = 0; i < width; ++i)
      sums[i] = fma(Floats::load(values + column + i * Floats::lanes, count), zero, sums[i]);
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
    select(is_finite(average), fma(value - average, Floats(weight), average), value).store(averages + column, count);
  });
}

}  // namespace wick::cpu::WICK_ISA
