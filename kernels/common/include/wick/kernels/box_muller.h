#pragma once

#include <wick/kernels/portable.h>

#include <cmath>

namespace wick {

/// Turns two uniform numbers from [0, 1), or two vectors of them, into independent normal ones.
template <class V>
WICK_PORTABLE void box_muller(V& a, V& b, V mean, V deviation) {
  using std::cos, std::log, std::sin, std::sqrt;
  const V radius = sqrt(V(-2) * log(V(1) - a));
  const V angle = V(6.283185307179586) * b;
  a = mean + deviation * (radius * cos(angle));
  b = mean + deviation * (radius * sin(angle));
}

}  // namespace wick
