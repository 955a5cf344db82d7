#include "models.h"

#include <wick/nn/normalization.h>

namespace wick::test {

void randomise_norms(nn::Module& model) {
  const NoGrad no_grad;
  for (const auto& [name, module] : model.named_modules()) {
    if (const auto* norm = dynamic_cast<nn::BatchNorm*>(module)) {
      if (norm->weight.defined()) uniform_(norm->weight, 0.3, 0.8);
      uniform_(norm->running_var, 0.5, 2);
      if (norm->bias.defined()) normal_(norm->bias, 0, 0.2);
      normal_(norm->running_mean, 0, 0.2);
    }
  }
}

void copy_small_model(const TemporaryFolder& folder) { std::filesystem::copy(data_file("resnet"), folder.path()); }

std::string replaced(std::string text, const std::string& part, const std::string& replacement) {
  REQUIRE(text == Containing{part});
  return text.replace(text.find(part), part.size(), replacement);
}

}  // namespace wick::test
