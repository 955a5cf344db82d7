#pragma once

#include <wick/tensor.h>

#include <optional>
#include <span>

namespace wick {

/// Moves each of the floating `averages` by `weight` of the way to its value. An infinity or a NaN that both hold
/// stays. If a value has one that its average lacks, nothing changes, and the result is that value's position.
WICK_API std::optional<std::size_t> blend_(std::span<const Tensor> averages, std::span<const Tensor> values,
                                           double weight);

}  // namespace wick
