#pragma once

#include <wick/wick.h>

#include "testing.h"

// The graphs in tests/data/onnx, and what ONNX Runtime and PyTorch make of them.
namespace wick::test {

std::filesystem::path onnx_file(const std::string& name);

/// The model's inputs, by name, from those stored under `set`.
TensorTree onnx_inputs(const nn::Module& model, const std::string& set, Device device = Device::cpu());
Tensor onnx_expected(const std::string& key);

/// Eagerly and compiled: each operator in an old and a new opset, and a network from both exporters at two sizes.
void check_onnx_operators(Device device);
void check_onnx_networks(Device device);

}  // namespace wick::test
