#include <wick/nn.h>

#include <cmath>

#include "../support/torch_results.h"

namespace wick::test {
namespace {

TEST_CASE_FIXTURE(TorchResults, "layers have PyTorch's keys, results and running statistics") {
  nn::Sequential model{nn::Conv2d(1, 4, 3, {.padding = 1, .padding_mode = PadMode::reflect}),
                       nn::GroupNorm(2, 4),
                       nn::PReLU(4),
                       nn::ConvTranspose2d(4, 4, 3, {2, 1, 1, 2}),
                       nn::BatchNorm2d(4, {.momentum = std::nullopt}),
                       nn::PixelShuffle(2),
                       nn::AdaptiveMaxPool2d({3, 8}),
                       nn::Flatten(1, 2),
                       nn::Conv1d(3, 2, 3, {.padding = 2, .dilation = 2}),
                       nn::ELU(0.5),
                       nn::BatchNorm1d(2),
                       nn::MaxPool1d(3, {.stride = 2, .ceil_mode = true}),
                       nn::AvgPool1d(2, {1, 1}),
                       nn::RMSNorm(5),
                       nn::LayerNorm({2, 5}),
                       nn::AdaptiveAvgPool1d(3),
                       nn::LogSoftmax(1)};
  load("layers", model);
  check_same("layers", model(given("image")));
  check_same("layers in eval", model.eval()(given("image")));
}

TEST_CASE_FIXTURE(TorchResults, "attention layers follow PyTorch") {
  const Tensor x = given("sequence");
  const Tensor padding = tensor({{false, false, true}, {false, false, false}});
  const Tensor future = triu(ones({3, 3}, DType::boolean), 1);
  nn::MultiheadAttention attention(4, 2);
  load("attention", attention);
  const auto [output, weights] =
      attention.attend(x, x, x, {.attn_mask = future, .key_padding_mask = padding, .need_weights = true});
  check_same("attention", output);
  check_same("attention weights", weights);
  check_same("attention", attention.attend(x, x.clone(), x, {.key_padding_mask = padding, .is_causal = true}).output);
  CHECK_FAILS("key_padding_mask has shape [3, 2]", attention.attend(x, x, x, {.key_padding_mask = padding.t()}));

  nn::MultiheadAttention cross(4, 2, {.bias = false, .kdim = 3, .vdim = 1, .batch_first = true});
  load("cross", cross);
  check_same("cross", cross(x, x.slice(2, 0, 3), x.slice(2, 3)));
  for (const bool first : {false, true}) {
    nn::TransformerEncoderLayer layer(4, 2,
                                      {.dim_feedforward = 5,
                                       .dropout = 0,
                                       .activation = [](const Tensor& y) { return gelu(y); },
                                       .norm_first = first});
    load(first ? "encoder 1" : "encoder 0", layer);
    check_same(first ? "encoder 1" : "encoder 0", layer.forward(x, {.attn_mask = future}));
  }
}

TEST_CASE_FIXTURE(TorchResults, "losses follow PyTorch under each reduction") {
  const Tensor x = given("logits");
  const Tensor t = given("shares");
  const Tensor w = given("weight");
  const Tensor labels = tensor({2, -100, 0, 1});
  for (const auto& [name, reduction] : {std::pair(std::string("none"), LossReduction::none),
                                        {"mean", LossReduction::mean},
                                        {"sum", LossReduction::sum}}) {
    nn::CrossEntropyLoss criterion({.weight = w, .reduction = reduction, .label_smoothing = 0.1});
    check_same("labels " + name, criterion(x, labels));
    check_same("soft " + name, criterion(x, t));
    check_same("nll " + name, nll_loss(x, labels, {.weight = w, .reduction = reduction}));
    check_same("logits " + name, binary_cross_entropy_with_logits(x, t, {w, reduction, w + 1}));
    check_same("bce " + name, binary_cross_entropy(clamp(x, 0, 1), t, {w, reduction}));
    check_same("smooth " + name, smooth_l1_loss(x, t, {reduction, 0.7}));
  }
  check_same("kl batchmean", kl_div(x, round(t), {LossReduction::batchmean}));
  check_same("kl log", kl_div(x, t, {LossReduction::sum, true}));
}

TEST_CASE("a loss names what is wrong with its target") {
  const Tensor logits = zeros({2, 10});
  CHECK_FAILS("cross_entropy: label 10 is out of range; it must be from 0 to 9",
              cross_entropy(logits, tensor({3, 10})));
  CHECK_FAILS("nll_loss: label -1 is out of range", nll_loss(logits, tensor({-1, 0})));
  CHECK_FAILS("needs labels of shape [2], not [2, 1]", cross_entropy(logits, tensor({{1}, {2}})));
  CHECK_FAILS("convert labels to i64", cross_entropy(logits, tensor({1.0, 2.0})));
  CHECK_FAILS("the input has shape [2, 1] but the target [2]", mse_loss(zeros({2, 1}), zeros({2})));
  CHECK_FAILS("must be from 0 to 1", binary_cross_entropy(logits + 2, logits));
  CHECK(cross_entropy(logits, tensor({255, 1}, DType::u8), {.ignore_index = 255}).item<double>() ==
        doctest::Approx(std::log(10)));
}

TEST_CASE("containers name their children, and a module freezes and clears its gradients") {
  nn::ModuleDict parts{{"head", nn::Linear(2, 1)},
                       {"blocks", nn::ModuleList{nn::Embedding(3, 2, {.padding_idx = 0}), nn::Dropout()}}};
  CHECK(parts.state_dict().contains("blocks.0.weight"));
  CHECK(values(parts.state_dict().at("blocks.0.weight")[0]) == Values{0, 0});
  CHECK_FAILS("ModuleList: forward does not take", parts["blocks"](zeros({1})));
  parts["blocks"].requires_grad_(false);
  sum(parts["head"](parts.get_submodule("blocks.0")(tensor({1})))).backward();
  CHECK(!parts["blocks"].parameters()[0].grad().defined());
  CHECK(parts.to(DType::f64).parameters()[0].grad().dtype() == DType::f64);
  CHECK(parts.clone()->parameters()[0].is_leaf());
  parts.zero_grad();
  CHECK(!parts.parameters()[0].grad().defined());
}

TEST_CASE("initialisers give their distributions") {
  manual_seed(0);
  const Tensor w = empty({200, 50, 2, 2}).requires_grad_();
  const auto near = [](double value) { return doctest::Approx(value).epsilon(0.02).scale(0); };
  const auto deviation = [](const Tensor& x) { return std(x).item<double>(); };
  CHECK(deviation(nn::init::xavier_uniform_(w, 2)) == near(2 * std::sqrt(2.0 / 1000)));
  CHECK(deviation(nn::init::xavier_normal_(w)) == near(std::sqrt(2.0 / 1000)));
  CHECK(deviation(nn::init::kaiming_normal_(w, {.mode = nn::init::FanMode::fan_out})) == near(std::sqrt(2.0 / 800)));
  CHECK(amax(nn::init::kaiming_uniform_(w, {.a = std::sqrt(5)})).item<double>() == near(1 / std::sqrt(200)));
  CHECK(amax(nn::ConvTranspose2d(50, 200, 2).weight).item<double>() == near(1 / std::sqrt(800)));
  CHECK(deviation(nn::init::trunc_normal_(w)) == near(0.8796));
  CHECK(amax(abs(w)).item<double>() <= 2);
  const Tensor tall = nn::init::orthogonal_(empty({90, 70}), 3);
  CHECK(relative_error(matmul(tall.t(), tall), eye(70) * 9) < 1e-5);
}

}  // namespace
}  // namespace wick::test
