#pragma once

#include <wick/nn/module.h>

namespace wick {

/// YOLO's settings: each `BatchNorm2d` gets eps 1e-3 and momentum 0.03, and the activations that can work in place do.
WICK_API void initialize_weights(nn::Module& model);

/// Copies the `attributes` of `source` that are in `include`, or all if that is empty, but none that is in `exclude` or
/// starts with an underscore.
WICK_API void copy_attr(nn::Module& target, const nn::Module& source, const std::vector<std::string>& include = {},
                        const std::vector<std::string>& exclude = {});

struct DroppedKey {
  std::string key;
  std::string reason;  ///< "excluded", "absent", or "shape [10, 512], not [2, 512]"
};

/// The entries of `source` that `target` has with the same shape, but for those whose key holds any of `exclude`.
WICK_API NamedTensors intersect_dicts(const NamedTensors& source, const NamedTensors& target,
                                      const std::vector<std::string>& exclude = {},
                                      std::vector<DroppedKey>* dropped = nullptr);

}  // namespace wick
