#pragma once

#include <wick/nn/module.h>
#include <wick/safetensors.h>

#include "testing.h"

namespace wick::test {

/// What PyTorch computed in f64, by the names in tests/data/generate_training.py.
struct TorchResults {
  Tensor given(std::string_view name) const { return tensors.at(name); }

  void check_same(const std::string& name, const Tensor& actual, double tolerance = 1e-12) const {
    INFO(name);
    CHECK(relative_error(actual, given(name)) <= tolerance);
  }

  void load(const std::string& name, nn::Module& module) const {
    NamedTensors state;
    for (const auto& [key, tensor] : tensors) {
      if (key.starts_with(name + "/")) state.set(key.substr(name.size() + 1), tensor);
    }
    module.to(DType::f64).load_state_dict(state);
  }

  NamedTensors tensors = load_safetensors(data_file("torch_expected.safetensors")).tensors;
};

}  // namespace wick::test
