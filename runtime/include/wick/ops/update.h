#pragma once

#include <wick/ops/update_settings.h>
#include <wick/tensor.h>

#include <span>

namespace wick {

// One optimizer step for a parameter and its state, in a single pass. The ops' inputs are the gradient, the parameter
// and the state, and they overwrite all but the first.
WICK_API void update_(const Tensor& parameter, const Tensor& grad, std::span<const Tensor> state,
                      const SgdUpdate& settings);
WICK_API void update_(const Tensor& parameter, const Tensor& grad, std::span<const Tensor> state,
                      const AdamUpdate& settings);
WICK_API void update_(const Tensor& parameter, const Tensor& grad, std::span<const Tensor> state,
                      const RmspropUpdate& settings);

}  // namespace wick
