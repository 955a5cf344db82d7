#pragma once

#include <wick/nn/module.h>
#include <wick/ops/factories.h>

namespace wick {

/// The dtype and device in which a model takes its input: those of its first floating parameter, or else f32 on the
/// CPU.
inline TensorOptions input_options(const nn::Module& model) {
  for (const Tensor& parameter : model.parameters()) {
    if (is_floating_point(parameter.dtype())) return {parameter.dtype(), parameter.device()};
  }
  return {DType::f32, Device::cpu()};
}

}  // namespace wick
