#pragma once

#include <wick/nn/compiled.h>

#include <memory>

namespace wick {

/// Moves `model` to `device` and wraps it so that it runs through compiled plans. Each plan is built on the first call
/// with its input shapes; a model that cannot be traced says why, once, and runs eagerly.
WICK_API std::shared_ptr<nn::Compiled> attempt_compile(std::shared_ptr<nn::Module> model, Device device);

}  // namespace wick
