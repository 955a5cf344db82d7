#include <wick/internal/check.h>
#include <wick/nn/init.h>
#include <wick/nn/models/resnet.h>

#include <algorithm>
#include <array>

namespace wick::nn {
namespace {

using Keys = ResNetConfig::Keys;

/// Far above the deepest published network, and low enough that a mistyped config fails at once.
constexpr std::int64_t kMostBlocks = 10'000;

struct Variant {
  std::string_view name;
  bool bottleneck;
  std::array<std::int64_t, 4> depths;
  std::int64_t reduction = 4;
  std::int64_t groups = 1;
};

constexpr std::array kVariants{
    Variant{"resnet18", false, {2, 2, 2, 2}},
    Variant{"resnet34", false, {3, 4, 6, 3}},
    Variant{"resnet50", true, {3, 4, 6, 3}},
    Variant{"resnet101", true, {3, 4, 23, 3}},
    Variant{"resnet152", true, {3, 8, 36, 3}},
    Variant{"wide_resnet50_2", true, {3, 4, 6, 3}, 2},
    Variant{"wide_resnet101_2", true, {3, 4, 23, 3}, 2},
    Variant{"resnext50_32x4d", true, {3, 4, 6, 3}, 2, 32},
    Variant{"resnext101_32x8d", true, {3, 4, 23, 3}, 1, 32},
};

/// A convolution that a batch norm follows, with He's initialisation by fan-out.
Conv2d convolution(std::int64_t in, std::int64_t out, std::int64_t kernel, std::int64_t stride,
                   std::int64_t groups = 1) {
  Conv2d layer(in, out, kernel, {.stride = stride, .padding = kernel / 2, .groups = groups, .bias = false});
  init::kaiming_normal_(layer.weight, {.mode = init::FanMode::fan_out});
  return layer;
}

class ResidualBlock : public ModuleBase<ResidualBlock> {
 public:
  ResidualBlock(const ResNetConfig& config, std::int64_t in, std::int64_t out, std::int64_t stride)
      : keys_(config.keys) {
    if (config.bottleneck) {
      const std::int64_t inner = out / config.reduction;
      const std::int64_t early_stride = config.stride_in_first_convolution ? stride : 1;
      path_.emplace_back(convolution(in, inner, 1, early_stride));
      path_.emplace_back(convolution(inner, inner, 3, stride / early_stride, config.groups));
      path_.emplace_back(convolution(inner, out, 1, 1));
    } else {
      path_.emplace_back(convolution(in, out, 3, stride));
      path_.emplace_back(convolution(out, out, 3, 1));
    }
    if (in != out || stride != 1) shortcut_.emplace(convolution(in, out, 1, stride), keys_);
  }

  Tensor forward(const Tensor& x) {
    const Tensor shortcut = shortcut_ ? (*shortcut_)(x) : x;
    Tensor y = x;
    for (Unit& unit : path_)
      y = activation_(&unit == &path_.back() ? Tensor(unit.apply(y) += shortcut) : unit.apply(y));
    return y;
  }

  void members(Members& members) override {
    static constexpr std::array<UnitKeys, 3> torchvision{{{"conv1", "bn1"}, {"conv2", "bn2"}, {"conv3", "bn3"}}};
    static constexpr std::array<UnitKeys, 3> transformers{{{"layer.0.convolution", "layer.0.normalization"},
                                                           {"layer.1.convolution", "layer.1.normalization"},
                                                           {"layer.2.convolution", "layer.2.normalization"}}};
    const auto& keys = keys_ == Keys::torchvision ? torchvision : transformers;
    for (std::size_t i = 0; i < path_.size(); ++i) path_[i].show(members, keys[i]);
    members.child("relu", activation_);
    members.child(keys_ == Keys::torchvision ? "downsample" : "shortcut", shortcut_);
  }

  std::string type_name() const override { return path_.size() == 3 ? "Bottleneck" : "BasicBlock"; }

 private:
  struct UnitKeys {
    std::string_view conv;
    std::string_view norm;
  };

  struct Unit {
    explicit Unit(Conv2d layer) : conv(std::move(layer)), norm(conv.weight.size(0)) {}

    Tensor apply(const Tensor& x) { return norm(conv(x)); }

    void show(Members& members, const UnitKeys& keys) {
      members.child(keys.conv, conv);
      members.child(keys.norm, norm);
    }

    Conv2d conv;
    BatchNorm2d norm;
  };

  struct Shortcut : ModuleBase<Shortcut> {
    Shortcut(Conv2d layer, Keys keys) : unit(std::move(layer)), keys(keys) {}

    Tensor forward(const Tensor& x) { return unit.apply(x); }

    void members(Members& members) override {
      unit.show(members, keys == Keys::torchvision ? UnitKeys{"0", "1"} : UnitKeys{"convolution", "normalization"});
    }

    Unit unit;
    Keys keys;
  };

  Keys keys_;
  std::vector<Unit> path_;
  std::optional<Shortcut> shortcut_;
  ReLU activation_{true};
};

const ResNetConfig& checked(const ResNetConfig& config) {
  check(!config.depths.empty() && config.depths.size() == config.widths.size(),
        "ResNet: needs a width for each stage, but has {} depths and {} widths", config.depths.size(),
        config.widths.size());
  check(std::min({config.reduction, config.in_channels, config.stem_width, config.num_classes}) > 0,
        "ResNet: the numbers of channels and classes must be positive");
  std::int64_t blocks = 0;
  for (std::size_t i = 0; i < config.depths.size(); ++i) {
    check(config.depths[i] > 0 && config.depths[i] <= kMostBlocks - blocks,
          "ResNet: each stage needs a block, and all together may have {}; stage {} has {}", kMostBlocks, i,
          config.depths[i]);
    check(config.widths[i] >= (config.bottleneck ? config.reduction : 1), "ResNet: a width of {} is too small",
          config.widths[i]);
    blocks += config.depths[i];
  }
  return config;
}

}  // namespace

std::optional<ResNetConfig> ResNetConfig::named(std::string_view name) {
  for (const Variant& variant : kVariants) {
    if (variant.name != name) continue;
    ResNetConfig config{.bottleneck = variant.bottleneck,
                        .depths = {variant.depths.begin(), variant.depths.end()},
                        .reduction = variant.reduction,
                        .groups = variant.groups};
    if (variant.bottleneck) config.widths = {256, 512, 1024, 2048};
    return config;
  }
  return std::nullopt;
}

std::vector<std::string_view> ResNetConfig::names() {
  std::vector<std::string_view> names(kVariants.size());
  std::transform(kVariants.begin(), kVariants.end(), names.begin(),
                 [](const Variant& variant) { return variant.name; });
  return names;
}

ResNet::ResNet(const ResNetConfig& config)
    : conv1(convolution(checked(config).in_channels, config.stem_width, 7, 2)),
      bn1(config.stem_width),
      stages(config.depths.size()),
      fc(config.widths.back(), config.num_classes),
      config_(config) {
  std::int64_t channels = config.stem_width;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    for (std::int64_t block = 0; block < config.depths[stage]; ++block) {
      const bool halves = block == 0 && (stage > 0 || config.stride_in_first_stage);
      stages[stage].append(ResidualBlock(config, channels, config.widths[stage], halves ? 2 : 1));
      channels = config.widths[stage];
    }
  }
  input_specs = {{"pixel_values", {1, config.in_channels, 224, 224}}};
}

Tensor ResNet::forward(const Tensor& images) {
  check(images.dim() == 4 && images.size(1) == conv1.weight.size(1),
        "ResNet: needs images of shape [N, {}, H, W], not {}", conv1.weight.size(1), images.shape());
  Tensor x = maxpool(relu(bn1(conv1(images))));
  for (Sequential& stage : stages) x = stage(x);
  return fc(avgpool(x).flatten(1));
}

ResNetConfig ResNet::config() const {
  ResNetConfig config = config_;
  config.in_channels = conv1.weight.size(1);
  config.num_classes = fc.weight.size(0);
  return config;
}

void ResNet::members(Members& members) {
  const bool plain = config_.keys == Keys::torchvision;
  members.child(plain ? "conv1" : "resnet.embedder.embedder.convolution", conv1);
  members.child(plain ? "bn1" : "resnet.embedder.embedder.normalization", bn1);
  members.child(plain ? "relu" : "resnet.embedder.embedder.activation", relu);
  members.child(plain ? "maxpool" : "resnet.embedder.pooler", maxpool);
  for (std::size_t i = 0; i < stages.size(); ++i) {
    members.child(plain ? fmt::format("layer{}", i + 1) : fmt::format("resnet.encoder.stages.{}.layers", i), stages[i]);
  }
  members.child(plain ? "avgpool" : "resnet.pooler", avgpool);
  members.child(plain ? "fc" : "classifier.1", fc);
}

}  // namespace wick::nn
