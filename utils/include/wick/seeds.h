#pragma once

#include <wick/determinism.h>
#include <wick/ops/random.h>

namespace wick {

/// Seeds the generator from which ops on all devices, new modules and new loaders draw, and sets deterministic mode.
inline void init_seeds(std::uint64_t seed = 0, bool deterministic = false) {
  manual_seed(seed);
  use_deterministic_algorithms(deterministic);
}

inline void unset_deterministic() { use_deterministic_algorithms(false); }

}  // namespace wick
