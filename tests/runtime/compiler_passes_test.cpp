#include <wick/plan.h>

#include <random>

#include "../support/testing.h"

namespace wick::test {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Names = std::vector<std::string>;

Tensor images(const Shape& shape) { return randn(shape).contiguous(MemoryFormat::channels_last); }

/// The plan's steps, once it has given the function's own results.
Names checked_steps(const Function& function, const Tensor& example) {
  const Plan plan([&](const TensorTree& x) { return function(x.tensor()); }, example);
  REQUIRE(plan.obstacle() == "");
  for (int run = 0; run < 2; ++run) {
    const Tensor x = randn_like(example);
    CHECK(relative_error(plan.run(x).tensor(), function(x)) < 1e-5);
  }
  Names names;
  for (const PlanStep& step : plan.steps()) names.push_back(step.ops);
  return names;
}

TEST_CASE("splitting and concatenating cost no copy, and doubling costs one") {
  const Tensor widen = randn({24, 5, 1, 1});
  const Tensor mix = randn({12, 12, 3, 3}) / 10;
  const Function function = [&](const Tensor& x) {
    const std::vector<Tensor> halves = chunk(silu(conv2d(x, widen)), 2, 1);
    const Tensor mixed = conv2d(halves[1], mix, {}, {.padding = 1}) + halves[1];
    const Tensor pooled = max_pool2d(mixed, 2);
    return relu(cat({cat({halves[0], halves[1], mixed}, 1), interpolate(pooled, {.scale_factor = {2}})}, 1));
  };
  for (const std::int64_t batch : {1, 3})
    CHECK(checked_steps(function, images({batch, 5, 6, 10})) ==
          Names{"conv2d+silu", "conv2d+add", "max_pool2d", "copy", "relu"});
}

TEST_CASE("joins that extend each other, as in a dense block, share one buffer") {
  const Tensor first = randn({6, 5, 1, 1});
  const std::vector grow{randn({4, 6, 1, 1}), randn({4, 10, 1, 1}), randn({4, 14, 1, 1})};
  const Function function = [&](const Tensor& x) {
    std::vector<Tensor> maps{conv2d(x, first)};
    for (const Tensor& weight : grow) maps.push_back(conv2d(tanh(cat(maps, 1)), weight));
    return relu(cat(maps, 1));
  };
  for (const std::int64_t batch : {1, 3})
    CHECK(checked_steps(function, images({batch, 5, 6, 10})) ==
          Names{"conv2d", "tanh", "conv2d", "tanh", "conv2d", "tanh", "conv2d", "relu"});
}

TEST_CASE("a chain of pointwise ops is one step with the same bits, unless it would skip a rounding") {
  const Tensor shift = randn({70, 1});
  const Function chain = [&](const Tensor& x) {
    const Tensor gate = sigmoid(x.t() + shift.to(x.dtype()));
    return relu(x.t() - gate * gate);
  };
  for (const DType dtype : {DType::f32, DType::f64, DType::f16}) {
    const Tensor x = randn({90, 70}).to(dtype);
    const Plan plan([&](const TensorTree& in) { return chain(in.tensor()); }, x);
    CHECK(plan.steps().size() == (dtype == DType::f16 ? 5 : 1));
    CHECK(equal(plan.run(x).tensor(), chain(x)));
  }
}

TEST_CASE("the steps around a SiLU keep their order in every kind of convolution") {
  const Tensor factors = randn({20, 1, 1});
  using Tail = std::function<Tensor(const Tensor& y, const Tensor& x)>;
  const std::vector<Tail> tails{
      [](const Tensor& y, const Tensor& x) { return silu(y) + x; },
      [](const Tensor& y, const Tensor& x) { return silu(y + x) + x; },
      [](const Tensor& y, const Tensor& x) { return relu(silu(y) + x); },
      [](const Tensor& y, const Tensor& /*x*/) { return silu(silu(y)); },
      [](const Tensor& y, const Tensor& /*x*/) { return silu(relu6(y)); },
      [&](const Tensor& y, const Tensor& /*x*/) { return silu(y) * factors; },
      [&](const Tensor& y, const Tensor& x) { return silu(y * factors) + factors + x; },
  };
  for (const Shape& shape : {Shape{20, 20, 1, 1}, {20, 20, 3, 3}, {20, 1, 3, 3}}) {
    const Tensor weight = randn(shape) / 4;
    const Conv2dOptions options{.padding = shape[2] / 2, .groups = 20 / shape[1]};
    for (const Tail& tail : tails) {
      const Function function = [&](const Tensor& x) { return tail(conv2d(x, weight, {}, options), x); };
      for_each_isa([&] { CHECK(checked_steps(function, images({1, 20, 18, 19})).size() == 1); });
    }
  }
}

TEST_CASE("a map is mixed before it is enlarged and joined to another") {
  const Tensor mix = randn({9, 25, 1, 1});
  const Tensor bias = randn({9});
  const Tensor shift = randn({9, 1, 1});
  const Tensor factors = randn({9, 1, 1});
  const Tensor widen = randn({20, 5, 1, 1});
  const auto joined = [&](const Tensor& x, bool is_first) {
    const Tensor enlarged = interpolate(conv2d(x, widen, {}, {.stride = 2}), {.scale_factor = {2}});
    return is_first ? cat({enlarged, x}, 1) : cat({x, enlarged}, 1);
  };
  const Tensor example = images({2, 5, 6, 10});
  CHECK(checked_steps([&](const Tensor& x) { return relu(conv2d(joined(x, true), mix, bias)); }, example) ==
        Names{"conv2d", "conv2d", "copy", "conv2d+add+relu"});
  CHECK(checked_steps([&](const Tensor& x) { return addcmul(shift, conv2d(joined(x, false), mix, bias), factors); },
                      example) == Names{"conv2d", "conv2d+mul", "copy", "conv2d+addcmul+add"});
  // Not if something else reads the whole.
  checked_steps(
      [&](const Tensor& x) {
        const Tensor whole = joined(x, true);
        return conv2d(whole, mix) * mean(whole);
      },
      example);
}

TEST_CASE("a part stays apart if the whole is written over, or a view of it would cross a gap") {
  checked_steps(
      [](const Tensor& x) {
        const Tensor part = relu(x);
        const Tensor whole = cat({part, tanh(x)}, 1);
        whole.slice(1, 1, 5).fill_(7);
        return whole + sum(part);
      },
      randn({2, 4}));
  checked_steps([](const Tensor& x) { return sigmoid(pad(relu(x), {1, 2, 0, 1}, {.value = 3})); }, randn({2, 4}));
  checked_steps(
      [](const Tensor& x) {
        const Tensor part = relu(x);
        return sum(cat({part, part, x}, 1)) * cumsum(part.view({-1}).slice(0, 3), 0);
      },
      randn({3, 4}));
}

TEST_CASE("random graphs of joins, splits and writes replay as they run") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed ", seed);
    const Function function = [&](const Tensor& x) {
      std::mt19937 chance(seed);
      std::vector<Tensor> pool{tanh(x)};
      for (int step = 0; step < 10; ++step) {
        const Tensor a = pool[pool.size() - 1 - chance() % std::min<std::size_t>(pool.size(), 3)];
        const std::int64_t dim = chance() % 4;
        const std::vector<Tensor> parts = chunk(a, 2, dim);
        const auto kind = a.numel() > 2000 ? 0 : chance() % 8;
        if (kind == 6) sin(pool.emplace_back(a.clone()).narrow(dim, 0, 1).copy_(parts.back().narrow(dim, 0, 1) + 1));
        if (kind == 7) {
          const Tensor b = sin(a);
          pool.push_back(cat({a, b}, chance() % 2 == 0 ? dim : 1));
          if (chance() % 2 == 0) pool.back().narrow(dim, 0, 1).fill_(3);
          pool.push_back(cat({a, b, a * mean(pool.back())}, dim));
        }
        if (kind == 0) pool.push_back(parts[chance() % parts.size()]);
        if (kind == 1) pool.push_back(cat({a, sin(a)}, dim));
        if (kind == 2) pool.push_back(cat({parts.front(), parts.back(), cos(parts.back())}, dim));
        if (kind == 3) pool.push_back(cat({relu(parts.back()), parts.front()}, dim));
        if (kind == 4) pool.push_back(a.transpose(dim, 1));
        if (kind == 5) pool.push_back(a + mean(pool[chance() % pool.size()].reshape({-1}).slice(0, 0, 9, 2)));
      }
      return cat({pool.back().flatten(), pool[chance() % pool.size()].flatten()});
    };
    checked_steps(function, seed % 2 == 0 ? images({2, 4, 2, 3}) : randn({1, 4, 3, 2}));
  }
}

TEST_CASE("attention that is written out becomes one step, unless its weights are used elsewhere") {
  const Tensor mask = randn({2, 1, 1, 9});
  const auto scores_of = [](const Tensor& x) { return matmul(x.slice(2, 0, 7), x.transpose(2, 3)); };
  const Tensor x = randn({2, 3, 9, 8});
  const std::vector<Function> fusing{
      [&](const Tensor& y) { return matmul(softmax(scores_of(y), -1), y); },
      [&](const Tensor& y) { return matmul(softmax(mask + scores_of(y) / 3, -1), y.slice(3, 0, 5)); },
      [&](const Tensor& y) {
        return matmul(y.transpose(2, 3), softmax(0.5 * scores_of(y) * 0.25, -1).transpose(2, 3));
      },
  };
  for (const Function& function : fusing) CHECK(checked_steps(function, x) == Names{"attention"});
  const std::vector<Function> others{
      [&](const Tensor& y) { return matmul(softmax(scores_of(y), 2), y); },
      [&](const Tensor& y) { return matmul(log_softmax(scores_of(y), -1), y); },
      [&](const Tensor& y) { return matmul(softmax((scores_of(y) + mask) * 0.5, -1), y); },
      [&](const Tensor& y) { return matmul(softmax(1 / (square(scores_of(y)) + 1), -1), y); },
      [&](const Tensor& y) {
        const Tensor weights = softmax(scores_of(y), -1);
        return matmul(weights, y) + amax(weights);
      },
  };
  for (const Function& function : others) CHECK(checked_steps(function, x).at(0) == "bmm");
}

TEST_CASE("a residual joins the layer norm after it, and stays readable") {
  const Tensor weight = randn({40});
  const Function function = [&](const Tensor& x) {
    const Tensor total = x + flip(x, 0);
    const Tensor early = sum(total);
    return layer_norm(total, 40, weight, weight) * total + early;
  };
  const Names steps = checked_steps(function, randn({700, 40}));
  CHECK(std::count(steps.begin(), steps.end(), "add_layer_norm") == 1);
  CHECK(std::count(steps.begin(), steps.end(), "layer_norm") == 0);
}

}  // namespace
}  // namespace wick::test
