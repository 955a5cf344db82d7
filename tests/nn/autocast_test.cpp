#include <wick/autocast.h>
#include <wick/cpu.h>
#include <wick/nn.h>
#include <wick/optim.h>

#include <cmath>

#include "../support/testing.h"

namespace wick::test {
namespace {

/// bf16 on the CPU, whether or not that is fast here.
constexpr AutocastState kEnforced{.enabled = 1};

TEST_CASE("autocast stays in f32 where bf16 would be slower") {
  const Tensor x = randn({4, 4});
  for_each_isa([&] {
    const auto mixed = autocast();
    CHECK(linear(x.to(DType::bf16), x).dtype() == (cpu::current_isa() == "avx512bf16" ? DType::bf16 : DType::f32));
  });
}

TEST_CASE("autocast lowers products, keeps sums and losses in f32, and nests") {
  const Tensor x = randn({4, 4});
  const Autocast mixed(kEnforced);
  const Tensor y = linear(x, x);
  CHECK((y.dtype() == DType::bf16 && relu(y).dtype() == DType::bf16));
  CHECK(scaled_dot_product_attention(x, x, x).dtype() == DType::bf16);
  CHECK(batch_norm(y, zeros({4}), ones({4}), ones({4}), {}, {.training = true}).dtype() == DType::bf16);
  for (const Tensor& wide :
       {softmax(y, 1), sum(y), mean(y), exp(y), layer_norm(y, 4), mse_loss(y, x), cross_entropy(y, arange(4))})
    CHECK(wide.dtype() == DType::f32);
  CHECK(matmul(x.to(DType::f64), x.to(DType::f64)).dtype() == DType::f64);
  {
    const Autocast half(Device::cpu(), DType::f16);
    CHECK(matmul(x, y).dtype() == DType::f16);
    const Autocast off(Device::cpu(), DType::bf16, false);
    CHECK(matmul(x, x).dtype() == DType::f32);
    CHECK_FAILS("the input is f32 but another operand is bf16", matmul(x, y));
  }
  CHECK(autocast_dtype(Device::cpu()) == DType::bf16);
  CHECK_FAILS("must be bf16 or f16", Autocast(Device::cpu(), DType::f32));
}

TEST_CASE("under autocast a model's results and f32 gradients are near the exact ones, eager and compiled") {
  manual_seed(0);
  const auto model = std::make_shared<nn::Sequential>(nn::Sequential{nn::Conv2d(3, 32, 3), nn::BatchNorm2d(32),
                                                                     nn::SiLU(), nn::Conv2d(32, 32, 3, {.stride = 2}),
                                                                     nn::Flatten(), nn::Linear(512, 5)});
  const Tensor x = randn({8, 3, 11, 11});
  const auto gradient = [&](bool mixed) {
    model->zero_grad();
    const Autocast scope(mixed ? kEnforced : AutocastState{});
    sum(square((*model)(x))).backward();
    return model->parameters()[0].grad();
  };
  const Tensor lowered = gradient(true);
  CHECK(lowered.dtype() == DType::f32);
  const double error = relative_error(lowered, gradient(false));
  CHECK((error > 1e-4 && error < 3e-2));

  nn::Compiled compiled(model);
  compiled.eval();
  CHECK(compiled(x).requires_grad());
  const InferenceMode inference;
  for (int turn = 0; turn < 2; ++turn) {
    const Tensor exact = compiled(x);
    const Autocast mixed(kEnforced);
    CHECK((exact.dtype() == DType::f32 && compiled(x).dtype() == DType::bf16));
    CHECK(relative_error(compiled(x), exact) < 3e-2);
    CHECK(relative_error((*model)(x), exact) < 3e-2);
    model->parameters()[0] *= -2;
  }
}

TEST_CASE("bf16 products use the dot product of the processors that have one") {
  const Tensor weight = randn({32, 32}, DType::bf16);
  for_each_isa([&] {
    const Plan plan([&](const TensorTree& x) { return linear(x.tensor(), weight); }, weight.clone());
    CHECK(plan.steps()[0].algorithm == (cpu::current_isa() == "avx512bf16" ? "direct bf16" : "direct (staged)"));
  });
}

TEST_CASE("the scaler saves small f16 gradients, skips overflows and adapts its scale") {
  const Tensor w = ones({1, 1}).requires_grad_();
  optim::SGD optimizer({w}, {.lr = 1});
  GradScaler scaler({.growth_interval = 2});
  const auto backward = [&](double size) {
    optimizer.zero_grad();
    const Autocast half(Device::cpu(), DType::f16);
    scaler.scale(sum(linear(ones({1, 1}), w)) * size).backward();
  };
  backward(0x1p-30);
  scaler.unscale_(optimizer);
  CHECK(w.grad().item<double>() == 0x1p-30);
  CHECK_FAILS("has been unscaled", scaler.unscale_(optimizer));
  CHECK(scaler.step(optimizer));
  scaler.update();
  CHECK_FAILS("must follow a step", scaler.update());

  Values scales;
  for (const double size : {4.0, 0.25, 0.25}) {
    backward(size);
    CHECK(scaler.step(optimizer) == (size < 1));
    scaler.update();
    scales.push_back(scaler.get_scale());
  }
  CHECK(scales == Values{32768, 32768, 65536});
  CHECK(w.item<double>() == 0.5);
}

}  // namespace
}  // namespace wick::test
