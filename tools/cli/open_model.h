#pragma once

#include <wick/nn/module.h>

#include <memory>

#include "commands.h"

namespace wick::cli {

struct OpenModel {
  std::shared_ptr<nn::Module> module;  ///< compiled, unless the options say otherwise
  Device device;
  bool has_seeded_weights = false;

  /// The shape that the options ask for, or the model's own.
  Shape input_shape;
};

/// Finds or downloads the model that the options name, and gives it their device and dtype.
OpenModel open_model(const Options& options);

}  // namespace wick::cli
