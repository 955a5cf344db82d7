#include <wick/internal/check.h>
#include <wick/nn/activation.h>
#include <wick/nn/convolution.h>
#include <wick/nn/models/convnet.h>
#include <wick/nn/normalization.h>
#include <wick/nn/pooling.h>

namespace wick::nn {
namespace {

constexpr std::int64_t kSide = 28;
constexpr std::int64_t kFeatureSide = kSide / 4;
constexpr std::int64_t kWidth = 32;
constexpr std::int64_t kHidden = 128;

}  // namespace

ConvNet::ConvNet(const ConvNetConfig& config) : fc(kHidden, config.num_classes), in_channels_(config.in_channels) {
  check(config.in_channels > 0 && config.num_classes > 0,
        "ConvNet: the numbers of channels and classes must be positive");
  std::int64_t channels = config.in_channels;
  for (const std::int64_t width : {kWidth, 2 * kWidth}) {
    for (const bool pools : {false, true}) {
      features.append(Conv2d(std::exchange(channels, width), width, 3, {.padding = 1, .bias = false}));
      // Pooling first leaves the norm and the activation a quarter of the pixels.
      if (pools) features.append(MaxPool2d(2, {.ceil_mode = true}));
      features.append(BatchNorm2d(width));
      features.append(ReLU(true));
    }
  }
  hidden = {Flatten(), Linear(channels * kFeatureSide * kFeatureSide, kHidden, {.bias = false}), BatchNorm1d(kHidden),
            ReLU(true)};
  input_specs = {{"pixel_values", {1, config.in_channels, kSide, kSide}}};
}

Tensor ConvNet::forward(const Tensor& images) {
  check(images.dim() == 4 && images.size(1) == in_channels_, "ConvNet: needs images of shape [N, {}, H, W], not {}",
        in_channels_, images.shape());
  const Tensor x = features(images);
  return fc(hidden(x.size(2) == kFeatureSide && x.size(3) == kFeatureSide ? x : adaptive_avg_pool2d(x, kFeatureSide)));
}

void ConvNet::members(Members& members) {
  members.child("features", features);
  members.child("hidden", hidden);
  members.child("fc", fc);
}

}  // namespace wick::nn
