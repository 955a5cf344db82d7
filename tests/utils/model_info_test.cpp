#include <wick/load_model.h>
#include <wick/model_info.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

TEST_CASE("FLOPs equal those of PyTorch's FlopCounterMode") {
  CHECK(get_flops(*load_model("resnet18"), {1, 3, 224, 224}) == 3.628146688);
  CHECK(get_flops(*load_model("resnet50"), {1, 3, 224, 224}) == 8.178368512);
}

TEST_CASE("counting leaves a training model as it was") {
  const auto model = load_model(data_file("resnet"));
  const NamedTensors before = model->clone()->state_dict();
  CHECK(get_flops(model->train(), {2, 3, 64, 64}) > 0);
  for (const auto& [name, x] : model->state_dict()) CHECK(values(x) == values(before.at(name)));
}

TEST_CASE("frozen parameters have no gradients") {
  const auto model = load_model("resnet18");
  model->state_dict().at("fc.bias").requires_grad_(false);
  CHECK(get_num_params(*model) - get_num_gradients(*model) == 1000);
}

}  // namespace
}  // namespace wick::test
