#pragma once

#include <wick/nn/module.h>

#include <optional>

#include "config_object.h"

namespace wick {

/// JSON from which `build_architecture` makes the same model, with its class names and preprocessing; empty unless the
/// model is a built-in architecture whose layers have not been replaced by others. It may be fused.
std::optional<std::string> describe_architecture(const nn::Module& model);

/// The model on `meta`, for a state dict to fill.
std::shared_ptr<nn::Module> build_architecture(const nlohmann::json& description);

}  // namespace wick
