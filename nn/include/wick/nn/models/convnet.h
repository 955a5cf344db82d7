#pragma once

#include <wick/nn/containers.h>
#include <wick/nn/layers.h>

namespace wick::nn {

struct ConvNetConfig {
  std::int64_t in_channels = 1;
  std::int64_t num_classes = 10;
};

/// A small classifier that learns 28 x 28 images in seconds: four 3x3 convolutions and two linear layers. It takes
/// images of any size.
class WICK_API ConvNet : public ModuleBase<ConvNet> {
 public:
  explicit ConvNet(const ConvNetConfig& config = {});

  Tensor forward(const Tensor& images);
  void members(Members& members) override;
  ConvNetConfig config() const { return {in_channels_, fc.weight.size(0)}; }

  Sequential features;
  Sequential hidden;
  Linear fc;

 private:
  std::int64_t in_channels_;
};

}  // namespace wick::nn
