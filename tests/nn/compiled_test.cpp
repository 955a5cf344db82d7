#include <wick/nn.h>

#include "../support/models.h"

namespace wick::test {
namespace {

struct Fixture {
  Fixture() {
    randomise_norms(*model);
    compiled.eval();
  }

  void check_agrees() {
    const InferenceMode inference;
    CHECK(relative_error(compiled(x), (*model)(x)) < 1e-5);
  }

  std::shared_ptr<nn::Conv2d> conv = std::make_shared<nn::Conv2d>(4, 8, 3);
  std::shared_ptr<nn::Module> model =
      std::make_shared<nn::Sequential>(nn::Sequential{conv, nn::BatchNorm2d{8}, nn::SiLU{}});
  nn::Compiled compiled{model};
  Tensor x = randn({2, 4, 9, 9});
};

TEST_CASE_FIXTURE(Fixture, "a compiled module follows every kind of change to its model") {
  const InferenceMode inference;
  const auto plan = compiled.plan_for(x);
  REQUIRE(plan != nullptr);
  CHECK(compiled.plan_for(x) == plan);
  const std::vector<std::function<void()>> changes{
      [&] { conv->weight *= 2; },
      [&] { conv->bias.mutable_data<float>()[0] = 5; },
      [&] {
        conv->weight = randn({8, 4, 3, 3});
      },
      [&] { conv->bias = {}; },
      [&] { randomise_norms(*model); },
      [&] {
        model->load_state_dict({{"1.running_mean", ones({8})}}, false);
      },
      [&] {
        static_cast<nn::Sequential&>(*model).append(nn::MaxPool2d{2});
        model->eval();
      },
      [&] {
        x = randn({1, 4, 12, 7});
      },
      [&] { x = x.to(model->to(DType::f64).parameters()[0].dtype()); },
  };
  for (const auto& change : changes) {
    change();
    check_agrees();
    CHECK(compiled.plan_for(x) != nullptr);
  }
}

TEST_CASE_FIXTURE(Fixture, "training and hooks run eagerly") {
  const InferenceMode inference;
  int calls = 0;
  const auto hook = conv->register_forward_hook([&](nn::Module&, const TensorTree&, TensorTree&) { ++calls; });
  compiled(x);
  compiled(x);
  CHECK(calls == 2);
  hook.remove();
  CHECK(compiled.plan_for(x) != nullptr);
  compiled.train()(x);
  CHECK(compiled.state_dict().at("1.num_batches_tracked").item<int>() == 1);
}

TEST_CASE("a model that reads its input's values runs eagerly, and says why once") {
  struct Branching : nn::ModuleBase<Branching> {
    static Tensor forward(const Tensor& x) { return sum(x).item<float>() > 0 ? x + 1 : x - 1; }
  };
  nn::Compiled compiled(std::make_shared<Branching>());
  compiled.eval();
  const Warnings warnings;
  CHECK(compiled(full({1}, 5.0)).item<float>() == 6);
  CHECK(compiled(full({1}, -5.0)).item<float>() == -6);
  REQUIRE(warnings.messages.size() == 1);
  CHECK(warnings.messages[0] == Containing{"Branching runs uncompiled, since it reads a value"});
}

}  // namespace
}  // namespace wick::test
