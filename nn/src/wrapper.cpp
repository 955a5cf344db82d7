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

namespace wick {

const nn::Module& unwrap_model(const nn::Module& model) {
  const auto* const wrapper = dynamic_cast<const nn::Wrapper*>(&model);
  return wrapper != nullptr ? unwrap_model(std::as_const(*wrapper->module())) : model;
}

nn::Module& unwrap_model(nn::Module& model) { return const_cast<nn::Module&>(unwrap_model(std::as_const(model))); }

std::shared_ptr<nn::Module> unwrap_model(std::shared_ptr<nn::Module> model) {
  while (const auto wrapper = std::dynamic_pointer_cast<nn::Wrapper>(model)) model = wrapper->module();
  return model;
}

bool is_parallel(const nn::Module& model) {
  const auto* const wrapper = dynamic_cast<const nn::Wrapper*>(&model);
  return wrapper != nullptr && (wrapper->is_parallel() || is_parallel(*wrapper->module()));
}

}  // namespace wick
