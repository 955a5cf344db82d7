#pragma once

#include <wick/nn/activation.h>
#include <wick/nn/containers.h>
#include <wick/nn/convolution.h>
#include <wick/nn/normalization.h>
#include <wick/nn/pooling.h>

#include <optional>
#include <string_view>

namespace wick::nn {

struct WICK_API ResNetConfig {
  /// Whose state-dict keys the model has; timm's are torchvision's.
  enum class Keys { torchvision, transformers };

  /// "resnet18", "resnet50", "resnext50_32x4d" and the other `names()`.
  static std::optional<ResNetConfig> named(std::string_view name);
  static std::vector<std::string_view> names();

  bool bottleneck = false;
  std::vector<std::int64_t> depths{2, 2, 2, 2};
  std::vector<std::int64_t> widths{64, 128, 256, 512};  ///< each stage's output channels
  std::int64_t reduction = 4;                           ///< how many times narrower a bottleneck is inside
  std::int64_t groups = 1;                              ///< of a bottleneck's 3x3 convolution
  std::int64_t in_channels = 3;
  std::int64_t stem_width = 64;
  std::int64_t num_classes = 1000;
  bool stride_in_first_stage = false;
  bool stride_in_first_convolution = false;  ///< of a bottleneck, as in the paper, rather than in its 3x3
  Keys keys = Keys::torchvision;
};

/// A residual network that maps [N, C, H, W] images to [N, classes] logits.
class WICK_API ResNet : public ModuleBase<ResNet> {
 public:
  explicit ResNet(const ResNetConfig& config);

  Tensor forward(const Tensor& images);
  void members(Members& members) override;

  /// What it was built from, with the classes of its present head.
  ResNetConfig config() const;

  Conv2d conv1;
  BatchNorm2d bn1;
  ReLU relu{true};
  MaxPool2d maxpool{3, {.stride = 2, .padding = 1}};
  std::vector<Sequential> stages;
  AdaptiveAvgPool2d avgpool{1};
  Linear fc;

 private:
  ResNetConfig config_;
};

}  // namespace wick::nn
