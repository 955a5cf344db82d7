#pragma once

#include <wick/ops/factories.h>

namespace wick {

/// A number as an entry of a state dict, with all its bits.
inline Tensor scalar_state(Scalar value) { return full({}, value, {value.dtype(), Device::cpu()}); }

}  // namespace wick
