#include <wick/nn.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

using Names = std::vector<std::string>;

template <class Entries>
Names names_of(const Entries& entries) {
  Names names;
  for (const auto& entry : entries) names.push_back(entry.first);
  return names;
}

/// Has a tied weight, a shared child and a buffer that is not saved.
struct Tangle : nn::ModuleBase<Tangle> {
  Tangle() { second.weight = first.weight; }

  Tensor forward(const Tensor& x) { return (*again)((*shared)(second(first(x)))) * gain; }
  Tensor forward(const Tensor& x, const Tensor& y) { return forward(x + y); }

  void members(nn::Members& members) override {
    members.buffer("gain", gain, nn::Role::transient_buffer);
    members.child("first", first);
    members.child("second", second);
    members.child("shared", shared);
    members.child("again", again);
  }

  Tensor gain = ones({1});
  nn::Linear first{3, 3};
  nn::Linear second{3, 3, {.bias = false}};
  std::shared_ptr<nn::Linear> shared = std::make_shared<nn::Linear>(3, 3, nn::LinearOptions{.bias = false});
  std::shared_ptr<nn::Linear> again = shared;
};

TEST_CASE("a module lists what it names, as PyTorch would") {
  Tangle model;
  CHECK(names_of(model.named_parameters()) == Names{"first.weight", "first.bias", "shared.weight"});
  CHECK(names_of(model.state_dict()) ==
        Names{"first.weight", "first.bias", "second.weight", "shared.weight", "again.weight"});
  CHECK(names_of(model.named_buffers()) == Names{"gain"});
  CHECK(names_of(model.named_modules()) == Names{"", "first", "second", "shared"});
  CHECK(model.modules() == std::vector<nn::Module*>{&model, &model.get_submodule("first"),
                                                    &model.get_submodule("second"), &model.get_submodule("shared")});
  CHECK(&model.get_submodule("second") == &model.second);
  CHECK_FAILS("has no module 'third'", model.get_submodule("third"));
  CHECK(to_string(nn::Sequential{nn::Conv2d{3, 8, 3, {.padding = 1}}, nn::ReLU{}}) ==
        "Sequential(\n  (0): Conv2d(3, 8, kernel_size=(3, 3), stride=(1, 1), padding=(1, 1))\n  (1): ReLU()\n)");
}

TEST_CASE("a call through the base finds the forward that takes its tensors") {
  Tangle model;
  const Tensor x = randn({2, 3});
  CHECK(values(model(std::vector{x, x}).tensor()) == values(model(x * 2)));
  CHECK_FAILS("Tangle: forward does not take 3 tensor(s)", model(std::vector{x, x, x}));
}

TEST_CASE("a clone is independent, and keeps ties") {
  Tangle model;
  const Tensor x = randn({2, 3});
  const Values before = values(model(x));
  const auto copy = std::static_pointer_cast<Tangle>(model.clone());
  CHECK(values((*copy)(x)) == before);
  CHECK(copy->first.weight.identity() == copy->second.weight.identity());
  CHECK(copy->shared == copy->again);
  CHECK(copy->first.weight.requires_grad());
  const NoGrad no_grad;
  for (const Tensor& parameter : copy->parameters()) parameter.zero_();
  copy->gain.zero_();
  CHECK(values(model(x)) == before);
}

TEST_CASE("to() converts floating tensors under their handles") {
  nn::BatchNorm2d norm(2);
  const Tensor handle = norm.weight;
  norm.to(DType::f64);
  CHECK(handle.dtype() == DType::f64);
  CHECK(handle.requires_grad());
  CHECK(norm.running_var.dtype() == DType::f64);
  CHECK(norm.num_batches_tracked.dtype() == DType::i64);
  CHECK_FAILS("must be a floating one", norm.to(DType::i32));
}

TEST_CASE("load_state_dict reports what does not fit, and a strict failure changes nothing") {
  Tangle model;
  const Values before = values(model.first.weight);
  const NamedTensors state{
      {"second.weight", ones({3, 3}, DType::f16)}, {"first.bias", ones({4})}, {"extra", ones({1})}};
  CHECK_FAILS("2 missing (such as 'shared.weight'), 1 unexpected ('extra'), 1 of another shape ('first.bias'): [4]",
              model.load_state_dict(state));
  CHECK(values(model.first.weight) == before);

  const nn::LoadReport report = model.load_state_dict(state, false);
  CHECK(report.missing == Names{"shared.weight", "again.weight"});
  CHECK(report.unexpected == Names{"extra"});
  CHECK(report.mismatched == Names{"first.bias"});
  CHECK(values(model.first.weight) == Values(9, 1));
  CHECK_FAILS("do not fit", model.load_state_dict({{"other", ones({1})}}, false));
}

TEST_CASE("hooks change inputs and outputs until they are removed") {
  nn::Identity identity;
  const auto before = identity.register_forward_pre_hook([](nn::Module&, TensorTree& x) { x = x.tensor() + 1; });
  const auto after =
      identity.register_forward_hook([](nn::Module&, const TensorTree&, TensorTree& y) { y = y.tensor() * 10; });
  CHECK(identity(ones({})).item<float>() == 20);
  before.remove();
  CHECK(identity(ones({})).item<float>() == 10);
  after.remove();
  CHECK_FALSE(identity.has_hooks());
}

TEST_CASE("batch norm tracks statistics in training only") {
  nn::Sequential model{nn::BatchNorm2d{1}};
  const Tensor x = tensor({1.0, 3.0, 5.0, 7.0}).view({2, 1, 2, 1});
  model(x);
  model.eval()(x);
  const NamedTensors state = model.state_dict();
  CHECK(state.at("0.running_mean").item<double>() == doctest::Approx(0.4));
  CHECK(state.at("0.running_var").item<double>() == doctest::Approx(0.9 + 0.1 * 20 / 3));
  CHECK(state.at("0.num_batches_tracked").item<int>() == 1);
}

TEST_CASE("new weights lie evenly within PyTorch's bound") {
  const nn::Conv2d conv(8, 64, 5, {.groups = 2});
  const NoGrad no_grad;
  CHECK(amax(abs(conv.weight)).item<double>() == doctest::Approx(0.1).epsilon(0.001));
  CHECK(mean(abs(conv.weight)).item<double>() == doctest::Approx(0.05).epsilon(0.003));
  CHECK_FAILS("cannot be split into 3 groups", nn::Conv2d(8, 6, 1, {.groups = 3}));
}

}  // namespace
}  // namespace wick::test
