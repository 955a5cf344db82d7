#include <wick/flop_counter.h>
#include <wick/load_model.h>
#include <wick/nn.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

using ByOp = FlopCounterMode::ByOp;
using Shapes = std::vector<Shape>;

double flops_of(const std::function<void()>& action) {
  FlopCounterMode counter;
  action();
  return counter.get_total_flops();
}

Tensor leaf(const Shape& shape) { return ones(shape).requires_grad_(); }

TEST_CASE("the formulas can be called alone") {
  CHECK(mm_flop({2, 3}, {3, 5}) == 60);
  CHECK(addmm_flop({5}, {2, 3}, {3, 5}) == 60);
  CHECK(bmm_flop({7, 2, 3}, {7, 3, 5}) == 420);
  CHECK(baddbmm_flop({1}, {7, 2, 3}, {7, 3, 5}) == 420);
  CHECK(conv_flop_count({2, 4, 8, 8}, {6, 2, 3, 3}, {2, 6, 6, 6}) == 15552);
  CHECK(conv_flop_count({2, 6, 6, 6}, {6, 2, 3, 3}, {2, 4, 8, 8}, true) == 15552);
  CHECK(conv_backward_flop_count({1, 2, 9}, {3, 2, 4}, {1, 3, 6}) == 576);
  CHECK(sdpa_flop_count({2, 3, 5, 8}, {2, 3, 7, 8}, {2, 3, 7, 4}) == 5040);
  CHECK(sdpa_backward_flop_count({2, 3, 5, 8}, {2, 3, 7, 8}, {2, 3, 7, 4}) == 13440);
  CHECK_FAILS("cannot be multiplied", mm_flop({2, 3}, {4, 5}));
  CHECK_FAILS("make no convolution", conv_flop_count({1}, {1}, {1}));
}

TEST_CASE("the counter sees each kind of product, forward and backward") {
  CHECK(flops_of([] { addmm(ones({5}), ones({2, 3}), ones({3, 5})); }) == 60);
  CHECK(flops_of([] { sum(baddbmm(ones({1}), leaf({7, 2, 3}), leaf({7, 3, 5}))).backward(); }) == 3 * 420);
  CHECK(flops_of([] { matmul(ones({4, 3}), ones({3})); }) == 24);
  CHECK(flops_of([] {
          sum(conv2d(ones({2, 4, 8, 8}), leaf({6, 2, 3, 3}), {}, {.groups = 2})).backward();
        }) == 2 * 15552);
  CHECK(flops_of([] {
          sum(conv_transpose2d(leaf({2, 6, 6, 6}), leaf({6, 2, 3, 3}), {}, {.groups = 2})).backward();
        }) == 3 * 15552);
  CHECK(flops_of([] {
          sum(scaled_dot_product_attention(leaf({2, 3, 5, 8}), leaf({2, 3, 7, 8}), leaf({2, 3, 7, 4}))).backward();
        }) == 5040 + 13440);
}

TEST_CASE("the counter keeps each module's share of both passes, and lists what it did not count") {
  nn::Compiled model(load_model("resnet18"));
  const Tensor x = ones({1, 3, 32, 32});
  FlopCounterMode counter;
  const Tensor y = model(x);
  const auto& counts = counter.get_flop_counts();
  CHECK(counts.at("ResNet") == counts.at("Global"));
  CHECK(counts.at("ResNet.fc") == ByOp{{"linear", 1'024'000}});
  CHECK(counts.at("ResNet.layer1.0") == ByOp{{"conv2d", 2 * 4'718'592}});
  CHECK(counter.get_table() == Containing{"\n  ResNet.layer1 "});
  CHECK(counter.get_table().find("layer1.0") == std::string::npos);
  CHECK(counter.get_table(3) == Containing{"ResNet.layer1.0 "});
  CHECK(counter.uncounted_ops().at("batch_norm") == 20);
  CHECK(counter.get_table() == Containing{"relu (17)"});

  sum(y).backward();
  CHECK(counts.at("ResNet") == counts.at("Global"));
  CHECK(counts.at("ResNet.conv1") == ByOp{{"conv2d", 4'816'896}, {"conv2d_weight_gradient", 4'816'896}});
  CHECK(counts.at("ResNet.layer1.0").at("conv_transpose2d") == 2 * 4'718'592);
}

TEST_CASE("a custom op counts by its formula or its parts, as registered when the counter started") {
  static constinit const Op gram{
      .name = "test_gram",
      .infer = [](const OpCall& call) -> OutputSpecs {
        return {TensorSpec::contiguous({call.inputs[0].size(0), call.inputs[0].size(0)}, DType::f32, Device::cpu())};
      },
      .decompose = [](const OpCall& call) -> OpOutputs { return {linear(call.inputs[0], call.inputs[0])}; },
  };
  const auto run = [] { CHECK(call_op(gram, {leaf({2, 3})}).requires_grad()); };
  FlopCounterMode early;
  register_flop_formula("test_gram", [](const Shapes& in, const Shapes& out) { return 100.0 * in[0][1] + out[0][1]; });
  CHECK(flops_of(run) == 302);
  CHECK(early.get_total_flops() == 24);
  register_flop_formula("test_gram", [](const OpCall& call, const OpOutputs& /*outputs*/) {
    return call.inputs[0].detach().to_vector<double>()[0];
  });
  CHECK(flops_of(run) == 1);
  register_flop_formula("test_gram", RawFormula());
  CHECK(flops_of(run) == 24);
}

}  // namespace
}  // namespace wick::test
