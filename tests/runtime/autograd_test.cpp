#include <wick/allocator.h>
#include <wick/autograd.h>
#include <wick/backward.h>

#include <thread>

#include "../support/testing.h"

namespace wick::test {
namespace {

Tensor leaf(const Values& numbers) { return tensor(numbers).requires_grad_(); }
std::size_t bytes_in_use() { return allocator_of().stats().allocated_bytes; }

TEST_CASE("gradients accumulate in leaves, each in memory of its own") {
  const Tensor a = leaf({1, 2});
  const Tensor b = leaf({3, 4});
  const Tensor weights = tensor(Values{1, 10});
  (a + b).backward(weights);
  sum(a * a).backward();
  CHECK(values(a.grad()) == Values{3, 14});
  CHECK(values(b.grad()) == Values{1, 10});
  CHECK(values(weights) == Values{1, 10});
  CHECK((a.is_leaf() && !(a + b).is_leaf() && !(a + b).grad().defined()));
  CHECK(!(a > b).requires_grad());

  a.set_grad({});
  b.requires_grad_(false);
  sum(a * b + a.detach()).backward();
  CHECK(values(a.grad()) == Values{3, 4});
  CHECK(values(b.grad()) == Values{1, 10});
}

TEST_CASE("grad returns what is asked for, and leaves every grad() alone") {
  const Tensor x = leaf({2});
  const Tensor unused = leaf({5});
  const Tensor y = x * x;
  const std::vector<Tensor> grads =
      autograd::grad({y * y}, {x, y, unused}, {}, {.retain_graph = true, .allow_unused = true});
  CHECK(grads[0].item<double>() == 32);
  CHECK(grads[1].item<double>() == 8);
  CHECK((!grads[2].defined() && !x.grad().defined()));
  CHECK_FAILS("do not depend on input 0", autograd::grad({y}, {unused}));
}

TEST_CASE("misuse of backward gives a clear error, and changes no gradient") {
  const Tensor x = leaf({1, 2});
  const Tensor y = sum(exp(x));
  y.backward({.retain_graph = true});
  y.backward();
  const Values before = values(x.grad());
  CHECK_FAILS("second pass through exp", (y + sum(x)).backward());
  CHECK(values(x.grad()) == before);
  CHECK_FAILS("has shape [2], not one element", x.backward());
  CHECK_FAILS("does not fit an output of shape [2]", x.backward(ones({3})));
  CHECK_FAILS("does not require gradients", sum(x.detach()).backward());
  CHECK_FAILS("only a leaf can be frozen", y.requires_grad_(false));
  CHECK_FAILS("does not fit a f64 tensor of shape [2]", x.set_grad(ones({2})));
  const NoGrad no_grad;
  CHECK(!(x * 2).requires_grad());
}

TEST_CASE("overwriting what backward needs is an error, and overwriting anything else is not") {
  const Tensor x = leaf({1, 2});
  const Tensor kept = exp(x);
  kept[0] += 1;
  CHECK_FAILS("gradient of exp needs was overwritten", sum(kept).backward());
  const Tensor constant = tensor(Values{3, 4});
  const Tensor product = sum(x * constant);
  constant.mutable_data<double>()[0] = 0;
  CHECK_FAILS("gradient of mul needs was overwritten", product.backward());
  CHECK_FAILS("leaf tensor that requires gradients", x[0] += 1);

  x.set_grad({});
  const Tensor y = x * 2;
  const Tensor z = y * 3;
  y *= y;
  sum(y + z).backward();
  CHECK(values(x.grad()) == Values{14, 22});

  Tensor cut;
  {
    const NoGrad no_grad;
    cut = y[0];
  }
  CHECK_FAILS("taken inside a NoGrad scope", cut += 1);
}

TEST_CASE("a write through one view reaches the history of the base and of its other views") {
  const Tensor w = leaf({2, 3});
  const Tensor base = ones({3, 2}, DType::f64);
  const Tensor column = base.select(1, 1);
  const Tensor repeated = base[1].expand({4, 2});
  CHECK(!column.requires_grad());
  base[1] *= w;
  base[2].copy_(base[1].clone() * w);
  base.diagonal().slice(0, 0, 1).zero_();
  (sum(column) + sum(repeated) * 100).backward();
  CHECK(values(w.grad()) == Values{400, 407});
}

TEST_CASE("hooks see and replace gradients, and retain_grad keeps one") {
  const Tensor x = leaf({1, 2});
  const Tensor y = x * 3;
  y.retain_grad();
  Values seen;
  const HookHandle doubling = y.register_hook([](const Tensor& grad) { return grad * 2; });
  x.register_hook([&](const Tensor& grad) {
    seen = values(grad);
    return Tensor();
  });
  sum(y + x).backward({.retain_graph = true});
  CHECK(seen == Values{7, 7});
  CHECK(values(y.grad()) == Values{2, 2});
  doubling.remove();
  sum(y).backward();
  CHECK(seen == Values{3, 3});
  x.register_hook([](const Tensor& grad) { return sum(grad); });
  CHECK_FAILS("a hook turned", sum(x).backward());
}

struct Power : autograd::Function<Power> {
  static Tensor forward(autograd::Context& context, const Tensor& x, int exponent) {
    context.save_for_backward({x});
    context.saved_data["exponent"] = exponent;
    return pow(x, exponent);
  }

  static std::vector<Tensor> backward(autograd::Context& context, const std::vector<Tensor>& grads) {
    const int exponent = std::any_cast<int>(context.saved_data["exponent"]);
    return {grads[0] * exponent * pow(context.saved_tensors()[0], exponent - 1)};
  }
};

struct Reverse : autograd::Function<Reverse> {
  static std::vector<Tensor> forward(autograd::Context& /*context*/, const Tensor& a, const Tensor& b) {
    return {a, b};
  }
  static std::vector<Tensor> backward(autograd::Context& /*context*/, const std::vector<Tensor>& grads) {
    return {-grads[0], -grads[1]};
  }
};

TEST_CASE("a user's function has the user's gradient, to any order") {
  const Tensor x = leaf({2});
  const Tensor slope = autograd::grad({Power::apply(x, 3)}, {x}, {}, {.create_graph = true})[0];
  CHECK(slope.item<double>() == 12);
  CHECK(autograd::grad({slope * 5}, {x})[0].item<double>() == 60);
  const Tensor other = leaf({1});
  (Reverse::apply(x, other)[0] *= 4).backward();
  CHECK(values(cat({x, x.grad(), other.grad()})) == Values{2, -4, 0});
  const Tensor y = Power::apply(x, 2);
  y.backward();
  CHECK_FAILS("second pass through a Function", y.backward());
}

constinit const Op kTwice{
    .name = "test_twice",
    .infer = [](const OpCall& call) -> OutputSpecs { return {call.inputs[0].spec().packed()}; },
    .decompose = [](const OpCall& call) -> OpOutputs { return {call.inputs[0] * 2}; },
    .gradient = [](Backward& b) { b.set(0, b.grad() * 7); },
};

TEST_CASE("a user's op takes its gradient from its definition") {
  const Tensor x = leaf({1});
  call_op(kTwice, {x}).backward();
  CHECK(x.grad().item<double>() == 7);
}

TEST_CASE("saved tensors are freed as backward passes them") {
  const Tensor x = randn({1 << 18}).requires_grad_();
  const std::size_t size = x.numel() * sizeof(float);
  const std::size_t start = bytes_in_use();
  std::size_t at_the_end = 0;
  x.register_hook([&](const Tensor& /*grad*/) {
    at_the_end = bytes_in_use();
    return Tensor();
  });
  Tensor y = x;
  for (int i = 0; i < 20; ++i) y = tanh(y);
  y = sum(y);
  CHECK(bytes_in_use() - start >= 20 * size);
  y.backward();
  CHECK(at_the_end - start <= 2 * size);
}

TEST_CASE("a history a million ops deep neither overflows the stack in backward nor when it ends") {
  for (const bool runs_backward : {true, false}) {
    const Tensor x = leaf({1});
    Tensor y = x;
    for (int i = 0; i < 1'000'000; ++i) y = -y;
    if (runs_backward) y.backward();
    y = {};
    CHECK(x.grad().defined() == runs_backward);
    if (runs_backward) CHECK(x.grad().item<double>() == 1);
  }
}

TEST_CASE("reading or filling a tensor row by row needs no copy of it for each row") {
  const Tensor x = randn({200, 1000}).requires_grad_();
  const Tensor filled = zeros({200, 1000});
  for (std::int64_t row = 0; row < 200; ++row) filled[row].copy_(x[row] * row);
  class Volume final : public Mode {
   public:
    std::int64_t written = 0;
    OpOutputs handle(const OpCall& call) override {
      OpOutputs outputs = dispatch(call);
      written += call.op.view == nullptr ? outputs[0].numel() : 0;
      return outputs;
    }
  } volume;
  sum(filled).backward();
  CHECK(volume.written < 10 * x.numel());
  CHECK(values(x.grad().select(1, 7)) == values(arange(200)));
}

TEST_CASE("a checkpointed segment keeps nothing, and gives the same gradients with the same random numbers") {
  const Tensor weight = randn({256, 256}).requires_grad_();
  const Tensor x = randn({256, 256}).requires_grad_();
  const auto segment = [&](const std::vector<Tensor>& in) { return dropout(tanh(matmul(sigmoid(in[0]), weight))); };
  manual_seed(1);
  const std::vector<Tensor> expected = autograd::grad({sum(segment({segment({x})}))}, {x, weight});
  manual_seed(1);
  const std::size_t start = bytes_in_use();
  const Tensor loss = sum(autograd::checkpoint(segment, {autograd::checkpoint(segment, {x})}));
  CHECK(bytes_in_use() - start < 2 * x.numel() * sizeof(float));
  loss.backward();
  CHECK(relative_error(x.grad(), expected[0]) == 0);
  CHECK(relative_error(weight.grad(), expected[1]) == 0);
}

TEST_CASE("attention's memory is linear in the length, with dropout too") {
  const Tensor x = randn({1, 1, 6000, 2}).requires_grad_();
  for (const double p : {0.0, 0.5}) {
    const Threads threads(2);
    allocator_of().reset_peak();
    const std::size_t start = bytes_in_use();
    const Tensor value = ones_like(x).requires_grad_();
    const Tensor y = scaled_dot_product_attention(x, x, value, {.dropout_p = p, .is_causal = true});
    sum(y).backward();
    CHECK(allocator_of().stats().peak_allocated_bytes - start <
          std::size_t{6000} * 6000 * sizeof(float) / (p > 0 ? 2 : 20));
    // Both sum the same weights, if the backward pass drops the ones that the forward pass did.
    CHECK(sum(value.grad()).item<double>() == doctest::Approx(sum(y).item<double>()).epsilon(1e-5));
  }
}

TEST_CASE("several threads may run backward into one leaf") {
  const Tensor x = leaf({1, 2});
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 200; ++i) sum(x * 2).backward();
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(values(x.grad()) == Values{1600, 1600});
}

}  // namespace
}  // namespace wick::test
