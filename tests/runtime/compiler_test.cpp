#include <wick/allocator.h>
#include <wick/plan_cache.h>

#include <atomic>
#include <random>
#include <thread>

#include "../support/testing.h"

namespace wick::test {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

TensorFunction on_tree(const Function& function) {
  return [function](const TensorTree& x) { return function(x.tensor()); };
}

Tensor images(const Shape& shape) { return randn(shape).contiguous(MemoryFormat::channels_last); }

std::vector<std::string> ops_of(const Plan& plan) {
  std::vector<std::string> ops;
  for (const PlanStep& step : plan.steps()) ops.push_back(step.ops);
  return ops;
}

/// Checks a plan against the function itself, on another input than the one it was traced with.
void check_replay(const Function& function, const Shape& shape) {
  const auto draw = [&] { return shape.size() == 4 ? images(shape) : randn(shape); };
  const Plan plan(on_tree(function), draw());
  REQUIRE(plan.obstacle() == "");
  for (int run = 0; run < 2; ++run) {
    const Tensor x = draw();
    CHECK(relative_error(plan.run(x).tensor(), function(x)) < 1e-5);
  }
}

struct ResidualUnit {
  Tensor weight = randn({16, 16, 3, 3}) / 12;
  Tensor statistic = rand({16}) + 0.5;

  Tensor operator()(const Tensor& x) const {
    return relu(batch_norm(conv2d(x, weight, {}, {.padding = 1}), statistic, statistic, statistic, statistic) + x);
  }
};

TEST_CASE("a convolution, its norm, residual and activation become one step") {
  const ResidualUnit unit;
  CHECK(ops_of(Plan(on_tree(unit), images({1, 16, 9, 9}))) == std::vector<std::string>{"conv2d+addcmul+add+relu"});
  check_replay(unit, {1, 16, 9, 9});
}

TEST_CASE("constants are folded and dead steps dropped") {
  const Tensor weight = randn({3});
  const Function function = [&](const Tensor& x) {
    tanh(x);
    return x * sigmoid(weight + 1);
  };
  CHECK(ops_of(Plan(on_tree(function), randn({3}))) == std::vector<std::string>{"mul"});
  check_replay(function, {3});
}

TEST_CASE("a result with a second reader is not fused away") {
  const Tensor weight = randn({5, 4});
  check_replay(
      [&](const Tensor& x) {
        const Tensor y = linear(x, weight);
        return relu(y) + sum(y);
      },
      {3, 4});
}

TEST_CASE("the arena does not grow with depth") {
  const ResidualUnit unit;
  const auto arena_at = [&](int depth) {
    const Function chain = [&](Tensor x) {
      for (int i = 0; i < depth; ++i) x = unit(x);
      return x;
    };
    return Plan(on_tree(chain), images({1, 16, 20, 20})).arena_bytes();
  };
  CHECK(arena_at(40) == arena_at(4));
}

TEST_CASE("a replay into the caller's tensors allocates nothing") {
  const ResidualUnit unit;
  const Tensor head = randn({7, 16});
  const Threads threads(2);
  const Tensor x = randn({2, 16, 40, 40});
  const Plan plan(on_tree([&](const Tensor& in) {
                    return softmax(linear(mean(max_pool2d(unit(unit(in)), 2), {2, 3}), head), 1);
                  }),
                  x);
  const Tensor y(plan.output_specs()[0]);
  plan.run_into({&x, 1}, {&y, 1});
  const std::uint64_t heap = heap_allocations();
  const std::uint64_t blocks = allocator_of().stats().allocations;
  for (int run = 0; run < 5; ++run) plan.run_into({&x, 1}, {&y, 1});
  CHECK(heap_allocations() == heap);
  CHECK(allocator_of().stats().allocations == blocks);
  CHECK(sum(y).item<double>() == doctest::Approx(2));
  CHECK_FAILS("not laid out as", plan.run_into({&x, 1}, {&x, 1}));
  CHECK_FAILS("inputs of other shapes", plan.run(randn({1, 16, 40, 40})));
}

TEST_CASE("each output has memory of its own, and survives the next call") {
  const Tensor constant = ones({2});
  const Tensor x = tensor({1.0, 2.0});
  const Plan plan(
      [&](const TensorTree& in) {
        const Tensor y = in.tensor() * 2;
        return TensorTree::named({{"same", in}, {"twice", std::vector{y, y}}, {"constant", constant}});
      },
      x);
  const TensorTree first = plan.run(x);
  plan.run(zeros({2}));
  for (const Tensor& output : first.leaves()) output += 1;
  CHECK(values(cat(first.leaves())) == Values{2, 3, 3, 5, 3, 5, 2, 2});
  CHECK(values(cat({x, constant})) == Values{1, 2, 1, 1});
}

TEST_CASE("random programs of views and in-place writes replay as they run") {
  const Tensor weight = randn({6, 6}) / 3;
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed ", seed);
    const Function program = [&](const Tensor& x) {
      std::mt19937 engine(seed);
      std::vector<Tensor> pool{x + 0, ones({6, 6}), weight.clone()};
      const auto pick = [&] { return pool[engine() % pool.size()]; };
      for (int step = 0; step < 12; ++step) {
        const Tensor a = pick();
        const Tensor b = pick();
        const auto start = static_cast<std::int64_t>(engine() % 4);
        const std::array<std::function<void()>, 9> moves{
            [&] { pool.push_back(tanh(a) + b); },
            [&] { pool.push_back(linear(a, weight) + b); },
            [&] { pool.push_back(relu(linear(a, tanh(b)))); },
            [&] { pool.push_back(a.transpose(0, 1)); },
            [&] {
              pool.push_back(cat({a.slice(1, 0, start), b.slice(1, start)}, 1));
            },
            [&] { a -= tanh(b); },
            [&] { a.slice(0, start, start + 2).copy_(b.slice(0, 1, 3)); },
            [&] { a[start] += b[0]; },
            [&] { relu_(a); },
        };
        moves[engine() % moves.size()]();
      }
      return stack(pool);
    };
    check_replay(program, {6, 6});
  }
}

TEST_CASE("what a replay could not reproduce is refused, with the reason") {
  Tensor kept;
  const Tensor state = zeros({1});
  std::array<float, 2> outside{};
  const Tensor borrowed = from_blob(outside.data(), {2});
  const auto obstacle = [](const Function& function) { return Plan(on_tree(function), ones({2})).obstacle(); };
  CHECK(obstacle([](const Tensor& x) { return x * sum(x).item<float>(); }) == Containing{"depends on its input"});
  CHECK(obstacle([](const Tensor& x) { return x + rand({2}); }) == Containing{"random numbers"});
  CHECK(obstacle([](const Tensor& x) { return x += 1; }) == Containing{"overwrites its input"});
  CHECK(obstacle([&](const Tensor& x) { return x + (state += 1); }) == Containing{"outlives the call"});
  CHECK(obstacle([&](const Tensor& x) { return kept = x + 1; }) == Containing{"keeps a tensor"});
  CHECK(obstacle([&](const Tensor& x) { return x + borrowed; }) == Containing{"can change without"});
  CHECK(state.item<float>() == 0);
}

TEST_CASE("the cache keeps a bounded number of current plans") {
  const Tensor weight = ones({1});
  const TensorFunction function = on_tree([&](const Tensor& x) { return x * (weight + 1); });
  PlanCache cache(3);
  const auto plan = cache.plan_for(function, ones({1}));
  CHECK(cache.plan_for(function, zeros({1})) == plan);
  CHECK(cache.plan_for(function, zeros({1}, DType::f64)) != plan);
  weight += 1;
  CHECK_FAILS("out of date", plan->run(ones({1})));
  CHECK(cache.plan_for(function, ones({1}))->run(ones({1})).tensor().item<float>() == 3);
  for (std::int64_t size = 2; size < 9; ++size) cache.plan_for(function, ones({size}));
  CHECK(cache.size() == 3);
}

TEST_CASE("several threads replay one plan at once") {
  const ResidualUnit unit;
  const Function function = [&](const Tensor& x) { return unit(unit(unit(x))); };
  const Plan plan(on_tree(function), images({1, 16, 12, 12}));
  std::atomic<int> wrong{0};
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&, x = images({1, 16, 12, 12})] {
      const Tensor expected = function(x);
      for (int run = 0; run < 30; ++run) wrong += relative_error(plan.run(x).tensor(), expected) < 1e-5 ? 0 : 1;
    });
  }
  callers.clear();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace wick::test
