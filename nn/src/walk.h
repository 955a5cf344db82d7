#pragma once

#include <wick/nn/module.h>

#include <functional>
#include <string>

namespace wick::nn {

using ModuleVisitor = std::function<void(const std::string& path, Module&)>;
using TensorVisitor = std::function<void(const std::string& key, const Tensor&, Role)>;

// These go depth first, and meet a shared module or tensor under each of its names.
void for_each_module(Module& root, const ModuleVisitor& visit);
void for_each_tensor(const Module& root, const TensorVisitor& visit);

}  // namespace wick::nn
