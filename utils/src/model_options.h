#pragma once

#include <wick/nn/module.h>
#include <wick/ops/factories.h>

namespace wick {

/// The dtype and device in which a model takes its input: those of its first parameter, or else f32 on the CPU.
inline TensorOptions input_options(const nn::Module& model) {
  const std::vector<Tensor> parameters = model.parameters();
  if (parameters.empty()) return {DType::f32, Device::cpu()};
  return {parameters[0].dtype(), parameters[0].device()};
}

}  // namespace wick
