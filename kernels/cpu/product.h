#pragma once

#include <wick/kernel.h>

#include <memory>

#include "window_table.h"

namespace wick::cpu {

/// Where the activations and the weights stand among a product's inputs.
inline constexpr std::size_t kActivationInput = 0;
inline constexpr std::size_t kWeightInput = 1;

struct WeightStrides {
  std::int64_t group = 0;
  std::int64_t out = 0;
  std::int64_t in = 0;
  std::int64_t row = 0;
  std::int64_t column = 0;
};

/// A grouped convolution. A matrix product is one too: its rows are the pixels of a one-line image, its window is
/// 1x1, and a batch of them makes the groups.
struct Product {
  WindowGrid grid;
  std::int64_t groups = 1;
  std::int64_t in_channels = 0;   ///< per group
  std::int64_t out_channels = 0;  ///< per group
  std::int64_t input_group_stride = 0;
  std::int64_t output_group_stride = 0;
  std::int64_t output_pitch = 0;
  std::size_t column_dim = 0;  ///< the output's dimension of channels
  WeightStrides weights;

  double multiply_adds() const {
    return static_cast<double>(grid.count() * groups) * static_cast<double>(grid.taps() * in_channels * out_channels);
  }

  /// How many of `threads` the work can keep busy for longer than it takes to share it out.
  int useful_threads(int threads) const {
    constexpr double least_share = 100'000;
    return static_cast<int>(std::clamp(multiply_adds() / least_share, 1.0, static_cast<double>(threads)));
  }
};

// Each takes a staged request and computes in its output's dtype.

/// Any product, as a GEMM that reads the image in place.
std::unique_ptr<Kernel> prepare_direct(const KernelRequest& request, const Product& product);

/// A convolution with one input and one output channel per group.
std::unique_ptr<Kernel> prepare_depthwise(const KernelRequest& request, const Product& product);

/// An f32 convolution in Winograd's domain; null if that does not apply or would not be faster.
std::unique_ptr<Kernel> prepare_winograd(const KernelRequest& request, const Product& product);

/// Whether `prepare_padded` suits a convolution, in whatever layout and dtype its input is.
bool has_thin_input(const KernelRequest& request);

/// A convolution over few channels, such as a network's first.
std::unique_ptr<Kernel> prepare_padded(const KernelRequest& request, const Product& product);

}  // namespace wick::cpu
