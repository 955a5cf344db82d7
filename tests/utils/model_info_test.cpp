#include <wick/load_model.h>
#include <wick/model_info.h>
#include <wick/nn.h>

#include <cmath>

#include "../support/testing.h"

namespace wick::test {
namespace {

TEST_CASE("FLOPs equal those of PyTorch's FlopCounterMode") {
  CHECK(get_flops(*load_model("resnet18"), {1, 3, 224, 224}) == 3.628146688);
  CHECK(get_flops(*load_model("resnet50"), {1, 3, 224, 224}) == 8.178368512);
  CHECK(get_num_params(*load_model("resnet50")) == 25'557'032);
  CHECK(get_flops(*load_model("resnet18")) == 3.628146688);
  CHECK(get_flops_with_torch_profiler(*load_model("resnet18"), 64) ==
        get_flops(*load_model("resnet18"), Size2{64, 64}));
}

TEST_CASE("counting leaves a training model as it was") {
  const auto model = load_model(data_file("resnet"));
  const NamedTensors before = model->clone()->state_dict();
  CHECK(get_flops(model->train(), {2, 3, 64, 64}) > 0);
  CHECK(get_flops_with_torch_profiler(*model, 64) > 0);
  for (const auto& [name, x] : model->state_dict()) CHECK(values(x) == values(before.at(name)));
}

TEST_CASE("frozen parameters have no gradients") {
  const auto model = load_model("resnet18");
  model->state_dict().at("fc.bias").requires_grad_(false);
  CHECK(get_num_params(*model) - get_num_gradients(*model) == 1000);
}

struct Attending : nn::ModuleBase<Attending> {
  Tensor forward(const Tensor& images) {
    last = patches(images).flatten(2).transpose(1, 2);
    const Tensor y = scaled_dot_product_attention(last, last, last);
    return reads_values ? y * amax(y).item<double>() : y;
  }

  void members(nn::Members& members) override { members.child("patches", patches); }

  nn::Conv2d patches{2, 8, 4, {.stride = 4, .groups = 2}};
  Tensor last;
  bool reads_values = false;
};

TEST_CASE("FLOPs are those of the true size, and a failure is an error") {
  Attending model;
  constexpr double tokens = 1024 * 1024;
  CHECK(get_flops(model, 4096) == (2 * tokens * 8 * 16 + 4 * tokens * tokens * 8) / 1e9);
  CHECK(!model.last.defined());
  CHECK_FAILS("has no input_specs", get_flops(model));
  CHECK_FAILS("input has 3 channels", get_flops(model, {1, 3, 8, 8}));
  CHECK_FAILS("does not seem to take images", get_flops(nn::Linear(2, 2), 64));
  model.reads_values = true;
  CHECK_FAILS("use get_flops_with_torch_profiler", get_flops(model, 8));
  CHECK(get_flops_with_torch_profiler(model, 8) == 1536e-9);
  CHECK(model_info(model, {.inputs = 8}).gflops == 1536e-9);
}

/// Branches on a buffer that it has just written, and picks rows at random.
struct Counting : nn::ModuleBase<Counting> {
  Tensor forward(const Tensor& x) {
    calls += 1;
    return calls.item<int>() > 0 ? layer(index_select(x, 0, randint(0, 2, {5}))) : x;
  }

  void members(nn::Members& members) override {
    members.buffer("calls", calls);
    members.child("layer", layer);
  }

  Tensor calls = zeros({});
  nn::Linear layer{3, 3};
};

TEST_CASE("counting never goes by a value that it did not compute, and calls no hook without data") {
  Counting model;
  const auto block = default_generator().position().block;
  CHECK_FAILS("reads values", get_flops(model, {2, 3}));
  CHECK(get_flops_with_torch_profiler(model, {2, 3}) == 90e-9);
  CHECK((model.calls.item<int>() == 0 && default_generator().position().block == block));

  int calls = 0;
  model.layer.register_forward_hook([&](auto& /*module*/, auto& /*x*/, auto& /*y*/) { ++calls; });
  CHECK(get_flops(model.layer, {3}) == 18e-9);
  CHECK((calls == 0 && model.layer.has_hooks()));
}

TEST_CASE("model_info counts leaves and ties once, and describes each parameter") {
  const nn::Linear tied(2, 2, {.bias = false});
  nn::Sequential model{tied, nn::Sequential{nn::PReLU(), tied}};
  model.load_state_dict({{"0.weight", tensor({{1.0, 2.0}, {3.0, 6.0}})}}, false);
  model.parameters()[1].requires_grad_(false);
  const ModelInfo info = model_info(model, {.detailed = true, .inputs = {1000, 2}});
  CHECK(to_string(info).ends_with("\nSequential: 3 layers, 5 parameters, 4 gradients, 1.6e-05 GFLOPs"));
  REQUIRE(info.details.size() == 2);
  const ParameterInfo& row = info.details[0];
  CHECK((row.name == "0.weight" && row.type == "Linear" && row.gradient && row.count == 4 && row.mean == 3));
  CHECK(row.deviation == doctest::Approx(std::sqrt(14.0 / 3)));
  CHECK((info.details[1].type == "PReLU" && !info.details[1].gradient && std::isnan(info.details[1].deviation)));

  const auto logged = model_info_for_loggers(model, {1000, 2});
  CHECK((logged.at("model/parameters") == 5 && logged.at("model/GFLOPs") == 16e-6 && logged.at("model/speed(ms)") > 0));
  CHECK(model_info_for_loggers(model, {1, 2}, 4.5).at("model/speed(ms)") == 4.5);
}

}  // namespace
}  // namespace wick::test
