#include <wick/nn/clip_grad.h>
#include <wick/optim.h>

#include <cmath>

#include "../support/torch_results.h"

namespace wick::test {
namespace {

void descend(optim::Optimizer& optimizer, int steps) {
  const Tensor x = optimizer.parameters()[0];
  for (int step = 0; step < steps; ++step) {
    optimizer.zero_grad(step % 2 == 0);
    sum(x * sin(x)).backward();
    nn::clip_grad_norm_({x}, 5.5);
    optimizer.step();
  }
}

/// Halfway, the state moves to a new optimizer.
template <class Optimizer>
void check_follows(const TorchResults& torch, const std::string& name, typename Optimizer::Options options) {
  options.lr = 0.05;
  const auto check_in = [&](DType dtype, double tolerance) {
    const Tensor x = linspace(-2, 3, 19, dtype).requires_grad_();
    Optimizer first({x}, options);
    descend(first, 3);
    Optimizer second({x});
    second.load_state_dict(first.state_dict());
    descend(second, 3);
    torch.check_same(name, x, tolerance);
  };
  check_in(DType::f64, 1e-12);
  check_in(DType::f16, 1e-2);
  for_each_isa([&] { check_in(DType::f32, 1e-5); });
}

TEST_CASE_FIXTURE(TorchResults, "optimizers and clipping follow PyTorch, across a saved state") {
  check_follows<optim::SGD>(*this, "sgd", {.momentum = 0.9, .dampening = 0.2, .weight_decay = 0.1});
  check_follows<optim::SGD>(*this, "nesterov", {.momentum = 0.8, .nesterov = true});
  check_follows<optim::SGD>(*this, "plain sgd", {});
  check_follows<optim::Adam>(*this, "adam", {.weight_decay = 0.1});
  check_follows<optim::Adam>(*this, "amsgrad", {.betas = {0.8, 0.5}, .amsgrad = true});
  check_follows<optim::AdamW>(*this, "adamw", {});
  check_follows<optim::RMSprop>(*this, "rmsprop", {.weight_decay = 0.1});
  check_follows<optim::RMSprop>(*this, "centered", {.alpha = 0.9, .centered = true});
  check_follows<optim::RMSprop>(*this, "centered momentum", {.momentum = 0.5, .centered = true});
}

TEST_CASE_FIXTURE(TorchResults, "schedules follow PyTorch in each group, across a saved state") {
  using Make = std::function<optim::LRScheduler(optim::Optimizer&)>;
  const std::vector<std::pair<std::string, Make>> schedules{
      {"lambda",
       [](auto& optimizer) { return optim::LambdaLR(optimizer, [](double step) { return 1 / (1 + step); }); }},
      {"step", [](auto& optimizer) { return optim::StepLR(optimizer, 3, 0.5); }},
      {"multistep",
       [](auto& optimizer) {
         return optim::MultiStepLR(optimizer, {2, 7});
       }},
      {"warm cosine",
       [](auto& optimizer) {
         return optim::CosineAnnealingLR(optimizer, 6, 0.01, {3, 0.2});
       }},
  };
  for (const auto& [name, make] : schedules) {
    optim::SGD optimizer({zeros({1})}, {.lr = 0.1});
    optimizer.add_param_group({zeros({1})}, {.lr = 2});
    NamedTensors state = make(optimizer).state_dict();
    Values rates;
    for (int step = 0; step < 10; ++step) {
      optim::LRScheduler schedule = make(optimizer);
      schedule.load_state_dict(state);
      for (const double rate : schedule.get_last_lr()) rates.push_back(rate);
      schedule.step();
      state = schedule.state_dict();
    }
    check_same(name, tensor(rates));
  }
}

TEST_CASE("each group has its own options, and a parameter without a gradient stays") {
  const Tensor a = ones({2, 3}).t().requires_grad_();
  const Tensor b = ones({1}).requires_grad_();
  const Tensor frozen = ones({1});
  optim::SGD optimizer({a, frozen}, {.lr = 0.5, .weight_decay = 1});
  optimizer.add_param_group({b}, {.lr = 2});
  (sum(a * arange(6).view({3, 2})) + sum(b * frozen)).backward();
  nn::clip_grad_value_({a}, 4);
  optimizer.step();
  CHECK(values(cat({a.flatten(), b, frozen})) == Values{0.5, 0, -0.5, -1, -1.5, -1.5, -1, 1});
}

TEST_CASE("an optimizer refuses what it cannot use") {
  const Tensor x = ones({2}).requires_grad_();
  CHECK_FAILS("list of parameters is empty", optim::SGD(std::vector<Tensor>{}));
  CHECK_FAILS("only leaves", optim::SGD({x * 2}));
  CHECK_FAILS("listed twice", optim::SGD(std::vector{x, x}));
  CHECK_FAILS("beta2 is 1", optim::Adam({x}, {.betas = {0.9, 1}}));
  CHECK_FAILS("lr is nan", optim::Adam({x}, {.lr = std::nan("")}));
  CHECK_FAILS("nesterov needs a momentum", optim::SGD({x}, {.nesterov = true}));
  optim::Adam adam({x}, {.lr = 0.5});
  descend(adam, 1);
  optim::Adam other({ones({3}).requires_grad_()});
  CHECK_FAILS("its 'exp_avg' in the state has [2]", other.load_state_dict(adam.state_dict()));
  CHECK(other.lr(0) == 1e-3);
  CHECK_FAILS("another kind of optimizer", optim::AdamW({x}).load_state_dict(adam.state_dict()));
  x.grad().fill_(HUGE_VAL);
  CHECK_FAILS("norm is inf", nn::clip_grad_norm_({x}, 1, 2, true));
}

}  // namespace
}  // namespace wick::test
