#include <wick/compile.h>

namespace wick {

std::shared_ptr<nn::Compiled> attempt_compile(std::shared_ptr<nn::Module> model, Device device) {
  auto compiled = std::dynamic_pointer_cast<nn::Compiled>(model);
  if (!compiled) compiled = std::make_shared<nn::Compiled>(std::move(model));
  compiled->to(device);
  return compiled;
}

}  // namespace wick
