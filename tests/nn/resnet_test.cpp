#include <wick/load_model.h>
#include <wick/nn.h>
#include <wick/safetensors.h>

#include "../support/models.h"

namespace wick::test {
namespace {

TEST_CASE("a ResNet saved by transformers gives PyTorch's logits") {
  const NamedTensors expected = load_safetensors(data_file("resnet_expected.safetensors")).tensors;
  const auto model = load_model(data_file("resnet"));
  const InferenceMode inference;
  for_each_isa([&] {
    CHECK(relative_error((*model)(expected.at("input")), expected.at("logits")) < 1e-5);
    CHECK(relative_error(nn::Compiled(model)(expected.at("input")), expected.at("logits")) < 1e-5);
  });
  CHECK(relative_error(model->to(DType::f64)(expected.at("input").to(DType::f64)), expected.at("logits")) < 1e-13);
}

TEST_CASE("ResNets have torchvision's keys and parameter counts") {
  const DefaultDevice without_weights(Device::meta());
  const std::vector<std::pair<const char*, std::int64_t>> published{
      {"resnet18", 11'689'512},  {"resnet34", 21'797'672},        {"resnet50", 25'557'032},
      {"resnet101", 44'549'160}, {"resnext50_32x4d", 25'028'904}, {"wide_resnet50_2", 68'883'240}};
  for (const auto& [name, count] : published) {
    const nn::ResNet model(nn::ResNetConfig::named(name).value());
    std::int64_t total = 0;
    for (const Tensor& parameter : model.parameters()) total += parameter.numel();
    CHECK(total == count);
    for (const char* key : {"conv1.weight", "layer2.0.downsample.1.running_var", "layer4.1.bn2.bias", "fc.weight"}) {
      CHECK(model.state_dict().contains(key));
    }
  }
}

TEST_CASE("compiled ResNet-18 is one step per convolution, and agrees with f64") {
  const auto model = load_model("resnet18");
  randomise_norms(*model);
  const InferenceMode inference;
  const Tensor x = randn({1, 3, 96, 80});
  const Tensor expected = model->clone()->to(DType::f64)(x.to(DType::f64));
  for_each_isa([&] {
    const auto plan = nn::Compiled(model).plan_for(x);
    CHECK(plan->steps().size() == 20 + 4);  // and the pooling, the mean's sum and division, and the head
    CHECK(relative_error(plan->run(x).tensor(), expected) < 1e-5);
  });
  CHECK_FAILS("needs images of shape [N, 3, H, W], not [1, 4, 8, 8]", (*model)(zeros({1, 4, 8, 8})));
}

}  // namespace
}  // namespace wick::test
