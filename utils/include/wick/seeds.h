#pragma once

#include <wick/ops/random.h>

namespace wick {

/// Seeds the generator from which ops and new modules draw.
inline void init_seeds(std::uint64_t seed = 0) { manual_seed(seed); }

}  // namespace wick
