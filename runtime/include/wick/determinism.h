#pragma once

#include <wick/export.h>

namespace wick {

/// Has the whole process choose kernels whose results depend on shapes, build and instruction set alone, and never on
/// timing. The CPU's kernels are all of that kind; what changes there is that plans are not autotuned.
WICK_API void use_deterministic_algorithms(bool enabled = true);
WICK_API bool are_deterministic_algorithms_enabled();

}  // namespace wick
