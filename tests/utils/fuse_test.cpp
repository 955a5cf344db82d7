#include <wick/compile.h>
#include <wick/fuse.h>
#include <wick/load_model.h>
#include <wick/model_info.h>
#include <wick/nn.h>

#include <random>

#include "../support/models.h"

namespace wick::test {
namespace {

using In = const Tensor&;

int live_norms(nn::Module& model) {
  int count = 0;
  for (const auto& [path, module] : model.named_modules()) {
    const auto* const norm = dynamic_cast<nn::BatchNorm*>(module);
    count += norm != nullptr && !norm->is_folded() ? 1 : 0;
  }
  return count;
}

/// Two convolutions and two norms, wired up by a function.
struct Wired : nn::ModuleBase<Wired> {
  using Wiring = std::function<Tensor(Wired&, const Tensor&)>;
  explicit Wired(Wiring wiring) : wiring(std::move(wiring)) {}

  Tensor forward(const Tensor& x) { return wiring(*this, x); }
  void members(nn::Members& members) override {
    members.child("norm", norm);
    members.child("conv", conv);
    members.child("other", other);
    members.child("other_norm", other_norm);
    members.child("linear", linear);
    members.child("norm1d", norm1d);
  }

  Wiring wiring;
  nn::Conv2d conv{4, 4, 1, {.bias = false}};
  nn::Conv2d other{4, 4, 1};
  nn::BatchNorm2d norm{4};
  nn::BatchNorm2d other_norm{4};
  nn::Linear linear{4, 4};
  nn::BatchNorm1d norm1d{4};
  Tensor kept;
};

/// How many norms `fuse` folds, once it is seen to preserve the output.
int folded_in(const Wired::Wiring& wiring, const std::function<void(Wired&)>& prepare = nullptr) {
  Wired model(wiring);
  randomise_norms(model.eval());
  if (prepare) prepare(model);
  const Tensor x = randn({2, 4, 4, 4});
  const auto fused = fuse(model, x);
  const NoGrad no_grad;
  CHECK(relative_error((*fused)(x), model(x)) < 1e-5);
  CHECK(is_fused(*fused, x));
  return 3 - live_norms(*fused);
}

TEST_CASE("fusion preserves outputs over random groups, strides, dilations, biases, layouts and dtypes") {
  constexpr std::array<std::pair<DType, double>, 4> precisions{
      {{DType::f64, 1e-13}, {DType::f32, 1e-5}, {DType::f16, 2e-3}, {DType::bf16, 1.6e-2}}};
  for (int seed = 0; seed < 400; ++seed) {
    INFO("seed ", seed);
    std::mt19937 random(seed);
    manual_seed(seed);
    const auto pick = [&](std::int64_t low, std::int64_t high) -> std::int64_t {
      return low + random() % (high - low + 1);
    };
    const std::int64_t groups = pick(1, 4);
    const std::int64_t in = groups * pick(1, 5);
    const std::int64_t out = groups * pick(1, 5);
    const Size2 kernel{pick(1, 3), pick(1, 4)};
    const Size2 stride{pick(1, 3), pick(1, 2)};
    const Size2 dilation{pick(1, 2), pick(1, 3)};
    const bool bias = pick(0, 1) == 1;
    const auto [dtype, tolerance] = precisions[seed / 2 % 4];
    nn::BatchNorm2d norm(out, {.eps = seed % 3 == 0 ? 1e-3 : 0.3, .affine = pick(0, 3) > 0});
    randomise_norms(norm.eval().to(dtype));
    const Tensor x = randn({2, in, 11, 12}, dtype);

    const auto check_pair = [&, dtype = dtype, tolerance = tolerance](auto layer, const auto& fuse_pair) {
      layer.to(dtype);
      if (pick(0, 1) == 1) layer.weight.set_data(layer.weight.detach().contiguous(MemoryFormat::channels_last));
      nn::Sequential model{layer, norm};
      const Tensor expected = model.eval().clone()->to(DType::f64)(x.to(DType::f64));
      auto pair = fuse_pair(layer, norm);
      CHECK((pair.weight.dtype() == dtype && pair.bias.dtype() == dtype));
      CHECK(relative_error(pair(x), expected) < tolerance);
      const auto whole = fuse(model, x);
      CHECK(live_norms(*whole) == 0);
      CHECK(relative_error((*whole)(x), expected) < tolerance);
    };
    if (seed % 2 == 0) {
      check_pair(
          nn::Conv2d(in, out, kernel, {stride, pick(0, 2), dilation, groups, bias, static_cast<PadMode>(pick(0, 3))}),
          [](const nn::Conv2d& layer, const nn::BatchNorm& bn) { return fuse_conv_and_bn(layer, bn); });
    } else {
      const Size2 extra{pick(0, stride.h - 1), pick(0, stride.w - 1)};
      check_pair(nn::ConvTranspose2d(in, out, kernel, {stride, pick(0, 2), extra, groups, bias, dilation}),
                 fuse_deconv_and_bn);
    }
  }
}

TEST_CASE("a 16-bit layer is folded in f32 and rounded once") {
  nn::Conv1d conv(16, 16, 3);
  nn::BatchNorm1d norm(16);
  randomise_norms(norm.to(DType::bf16));
  const nn::Conv1d fused = fuse_conv_and_bn(static_cast<nn::Conv1d&>(conv.to(DType::bf16)), norm);
  const Tensor scale = norm.weight.to(DType::f64) / sqrt(norm.running_var.to(DType::f64) + 1e-5);
  CHECK(values(fused.weight) == values((conv.weight * scale.view({-1, 1, 1})).to(DType::bf16)));
  CHECK_FAILS("has 16 output channels, but the batch norm has 3", fuse_conv_and_bn(conv, nn::BatchNorm1d(3)));
  CHECK_FAILS("no running statistics",
              fuse_linear_and_bn(nn::Linear(2, 3), nn::BatchNorm1d(3, {.track_running_stats = false})));
}

TEST_CASE("fuse finds pairs by what runs, whatever the members' order") {
  CHECK(folded_in([](Wired& m, In x) { return m.other_norm(m.other(relu_(m.norm(m.conv(x))))); }) == 2);
  CHECK(folded_in([](Wired& m, In x) { return m.norm.forward(m.conv.forward(x)); }) == 1);
  CHECK(folded_in([](Wired& m, In x) { return m.norm(m.conv(m.norm(m.conv(x)))); }) == 1);
  CHECK(folded_in([](Wired& m, In x) { return m.norm1d(m.linear(x.view({-1, 4}))); }) == 1);
  CHECK(folded_in([](Wired& m, In x) { return m.norm1d(m.linear(x[0]).transpose(1, 2)); }) == 1);
  CHECK(folded_in([](Wired& m, In x) { return m.norm1d(m.conv(x).flatten(2)); }) == 1);
  CHECK(folded_in([](Wired& m, In x) { return m.norm(m.conv(x)) * (amax(x).item<double>() > 0 ? 2 : 3); }) == 1);
}

TEST_CASE("fuse leaves a pair that anything else depends on") {
  const std::vector<Wired::Wiring> wirings{
      [](Wired& m, In x) { return m.norm(relu_(m.conv(x))); },
      [](Wired& m, In x) { return m.norm1d(m.linear(x[0])); },
      [](Wired& m, In x) { return m.norm(m.conv(x).transpose(1, 2)); },
      [](Wired& m, In x) { return m.norm(m.conv(x)) + m.conv(x * 2); },
      [](Wired& m, In x) { return m.norm(m.conv(x)) + m.norm(x); },
      [](Wired& m, In x) { return m.norm(m.conv(x)) + m.norm(m.other(x)); },
      [](Wired& m, In x) { return m.norm(m.conv(x)) + m.other_norm(m.conv(x)); },
      [](Wired& m, In x) { return m.norm(m.conv(x)) + sum(m.conv.weight); },
      [](Wired& m, In x) { return m.norm(m.conv(x)) * m.norm.weight; },
      [](Wired& m, In x) { return m.norm(conv2d(x, m.conv.weight)); },
      [](Wired& m, In x) { return batch_norm(m.conv(x), m.norm.running_mean, m.norm.running_var); },
      [](Wired& m, In x) { return m.norm(m.kept = m.conv(x)); },
      [](Wired& m, In x) {
        const Tensor y = m.conv(x);
        return m.norm(y) + y;
      },
      [](Wired& m, In x) {
        const Tensor y = m.conv(x);
        const Tensor first = relu_(m.norm(y));
        return first + m.norm(y);
      },
      [](Wired& m, In x) {
        Tensor y = m.conv(x);
        m.norm(y);
        return y;
      },
  };
  CHECK(folded_in([](Wired& m, In x) {
          const Tensor total = zeros({1});
          total += sum(abs(x));
          const Tensor y = m.conv(x);
          return total.item<float>() > 0 ? m.norm(y) + y : m.norm(y);
        }) == 0);
  for (std::size_t i = 0; i < wirings.size(); ++i) {
    INFO("wiring ", i);
    CHECK(folded_in(wirings[i]) == 0);
  }
  const auto plain = [](Wired& m, In x) { return m.norm(m.conv(x)) + m.other(x); };
  CHECK(folded_in(plain, [](Wired& m) { m.other.weight = m.conv.weight; }) == 0);
  CHECK(folded_in(plain, [](Wired& m) { m.norm = nn::BatchNorm2d(4, {.track_running_stats = false}); }) == 0);
  CHECK(folded_in(plain, [](Wired& m) {
          m.conv.register_forward_hook([](auto&, auto&, auto& y) { values(y.tensor()); });
        }) == 0);

  nn::Sequential huge{nn::Conv2d(1, 1, 1), nn::BatchNorm2d(1)};
  huge.load_state_dict({{"0.weight", full({1, 1, 1, 1}, 300.0)}, {"1.weight", full({1}, 300.0)}}, false);
  CHECK(live_norms(*fuse(huge.to(DType::f16), 4)) == 1);
}

TEST_CASE("fuse returns a copy, so training goes on") {
  const auto model = load_model(data_file("resnet"));
  const Tensor x = randn({2, 3, 32, 32});
  const Tensor expected = (*model)(x);
  CHECK(!is_fused(model->train()));
  const auto fused = fuse(*attempt_compile(model, Device::cpu()));
  CHECK((model->is_training() && !fused->is_training() && is_fused(*fused) && live_norms(*fused) == 0));
  CHECK(to_string(*fused) == Containing{"normalization): Identity()"});
  sum((*model)(x)).backward();
  const NoGrad no_grad;
  for (const Tensor& parameter : model->parameters()) parameter -= parameter.grad();
  CHECK(relative_error((*fused)(x), expected) < 1e-5);

  // Each of the 4,800 channels gives up two parameters of its norm for one bias.
  CHECK(get_num_params(*fuse(*load_model("resnet18"))) == 11'689'512 - 4800);
  CHECK_FAILS("has no input_specs; give", fuse(nn::Sequential{nn::BatchNorm2d(1)}));
}

}  // namespace
}  // namespace wick::test
