#include <wick/internal/check.h>
#include <wick/nn/wrapper.h>

namespace wick::nn {

Wrapper::Wrapper(std::shared_ptr<Module> module) {
  check(module != nullptr, "cannot wrap a null module");
  // Before the module is a child, so that the modes of its parts stay as they are.
  train(module->is_training());
  attributes = module->attributes;
  input_specs = module->input_specs;
  module_ = std::move(module);
}

}  // namespace wick::nn
