#include <wick/autograd.h>

#include <cmath>
#include <random>

#include "../op_table/running.h"
#include "../support/layouts.h"
#include "../support/testing.h"

namespace wick::test {
namespace {

using Function = std::function<Tensor(const Tensors&)>;

/// The slope of `function` along a random direction of each input, from `grad` and from central differences. The step
/// is small enough that no row's inputs cross a kink.
void check_slopes(const Function& function, const Tensors& plain) {
  constexpr double step = 0x1p-24;
  const Tensors inputs = trainable(plain);
  const Tensor output = function(inputs);
  if (!is_floating_point(output.dtype())) return;
  const Tensor weights = noise_like(output, 1);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].requires_grad()) continue;
    const Tensor gradient = output.requires_grad() ? autograd::grad({output}, {inputs[i]}, {weights},
                                                                    {.retain_graph = true, .allow_unused = true})[0]
                                                   : Tensor();
    for (const int seed : {2, 3}) {
      const Tensor direction = noise_like(inputs[i], seed);
      const auto moved = [&](double distance) {
        Tensors shifted = plain;
        shifted[i] = plain[i] + direction * distance;
        return values(function(trainable(shifted)) * weights);
      };
      const Values above = moved(step);
      const Values below = moved(-step);
      double measured = 0;
      double scale = 0;
      for (std::size_t k = 0; k < above.size(); ++k) {
        if (!std::isfinite(above[k])) continue;
        const double slope = (above[k] - below[k]) / (2 * step);
        measured += slope;
        scale += slope * slope + above[k] * above[k];
      }
      const double claimed = gradient.defined() ? sum(gradient * direction).item<double>() : 0;
      INFO("input ", i, ": the gradient gives ", claimed, " and differences ", measured);
      CHECK(std::abs(claimed - measured) <= 1e-6 * std::sqrt(scale));
    }
  }
}

TEST_CASE("op table: gradients agree with finite differences in f64") {
  for (const OpCase& row : op_table()) {
    INFO(describe(row));
    check_slopes(row.op, row.draw(DType::f64));
  }
}

TEST_CASE("op table: second derivatives agree with finite differences in f64") {
  for (const OpCase& row : op_table()) {
    INFO(describe(row));
    const auto gradients = [&](const Tensors& inputs) {
      // The square makes the output's own gradient depend on the inputs.
      const Tensor output = row.op(inputs);
      Tensors flat{zeros({0}, DType::f64)};
      for (const Tensor& gradient : gradients_of(output.requires_grad() ? square(output) : output, inputs, true))
        flat.push_back(gradient.flatten());
      return cat(flat);
    };
    check_slopes(gradients, row.draw(DType::f64));
  }
}

TEST_CASE("op table: gradients on every instruction set and layout agree with those in f64") {
  for (const OpCase& row : op_table()) {
    for (const auto& [dtype, tolerance] : {std::pair(DType::f32, 2e-5), {DType::bf16, 3e-2}}) {
      if (dtype == DType::bf16 && row.rounds_before_a_kink) continue;
      const Tensors drawn = row.draw(dtype);
      Tensors wide = drawn;
      for (Tensor& input : wide) input = is_floating_point(input.dtype()) ? input.to(DType::f64) : input;
      wide = trainable(wide);
      const Tensors expected = gradients_of(row.op(wide), wide);
      const auto check_layout = [&, dtype = dtype, tolerance = tolerance](Layout layout) {
        INFO(describe(row), " in ", std::string(to_string(dtype)), ", layout ", static_cast<int>(layout));
        const Threads threads(layout == Layout::contiguous ? 1 : 3);
        Tensors inputs = drawn;
        for (Tensor& input : inputs) input = laid_out(input, layout);
        inputs = trainable(inputs);
        const Tensors actual = gradients_of(row.op(inputs), inputs);
        REQUIRE(actual.size() == expected.size());
        for (std::size_t i = 0; i < actual.size(); ++i) {
          INFO("gradient ", i);
          CHECK(actual[i].dtype() == dtype);
          CHECK(relative_error(actual[i], expected[i]) <= tolerance);
        }
      };
      for_each_isa([&] { check_layout(Layout::channels_last); });
      for (const Layout layout : {Layout::contiguous, Layout::reversed, Layout::gapped}) check_layout(layout);
    }
  }
}

TEST_CASE("op table: gradients have the same bits on any number of threads") {
  for (const OpCase& row : op_table()) {
    INFO(describe(row));
    const Tensors inputs = trainable(row.draw(DType::f32));
    const auto run_on = [&](int count) {
      const Threads threads(count);
      return gradients_of(row.op(inputs), inputs);
    };
    const Tensors one = run_on(1);
    const Tensors five = run_on(5);
    for (std::size_t i = 0; i < one.size(); ++i) CHECK(relative_error(five[i], one[i]) == 0);
  }
}

TEST_CASE("a large layer's weight gradient sums the products of its rows") {
  manual_seed(0);
  const Tensor x = randn({515, 520});
  const Tensor grads = randn({515, 513});
  const Tensor weight = zeros({513, 520}).requires_grad_();
  linear(x, weight).backward(grads);
  for (const std::int64_t out : {0, 257, 512})
    CHECK(relative_error(weight.grad()[out], sum(x.to(DType::f64) * grads.slice(1, out, out + 1), 0)) <=
          tolerance(DType::f32));
}

}  // namespace
}  // namespace wick::test
