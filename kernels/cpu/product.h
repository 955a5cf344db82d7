#pragma once

#include <wick/kernel.h>
#include <wick/ops/convolution.h>

#include <memory>

#include "staging.h"
#include "window_table.h"

namespace wick::cpu {

/// Where the activations and the weights stand among a product's inputs.
inline constexpr std::size_t kActivationInput = 0;
inline constexpr std::size_t kWeightInput = 1;
inline constexpr std::size_t kChannelDim = 1;

/// Where a product finds its weights. The strides of the taps are negative if the kernel is flipped.
struct WeightStrides {
  std::int64_t group = 0;
  std::int64_t out = 0;
  std::int64_t in = 0;
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t first = 0;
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

  // Between the output's lines and images, if its pixels are not evenly spaced throughout; otherwise 0.
  std::int64_t output_line_pitch = 0;
  std::int64_t output_image_pitch = 0;

  bool is_depthwise() const { return in_channels == 1 && out_channels == 1; }

  /// How many groups lie side by side in each pixel: all of a convolution's, but one of a batch of matrices.
  std::int64_t adjacent_groups() const {
    return input_group_stride == in_channels && output_group_stride == out_channels ? groups : 1;
  }

  /// The values from a pixel's start to the end of its last group.
  std::int64_t input_reach() const { return (groups - 1) * input_group_stride + in_channels; }

  /// Whether each window is one pixel, and those are evenly spaced.
  bool is_matrix_product() const;

  double multiply_adds() const {
    return static_cast<double>(grid.count() * groups) * static_cast<double>(grid.taps() * in_channels * out_channels);
  }

  /// How many of `threads` the work can keep busy for longer than it takes to share it out.
  int useful_threads(int threads) const {
    constexpr double least_share = 100'000;
    constexpr double rows_per_fetch = 8;  // with fewer, the time goes into fetching the weights
    const double work =
        multiply_adds() * std::max(rows_per_fetch / static_cast<double>(std::max<std::int64_t>(grid.count(), 1)), 1.0);
    return static_cast<int>(std::clamp(work / least_share, 1.0, static_cast<double>(threads)));
  }

  /// Drops the rows and columns of the kernel that meet nothing but padding, as most do on a map of one pixel.
  void trim_kernel();
};

/// The convolution of NCHW `input` with `weight` to NCHW `output`.
Product describe_convolution(const TensorSpec& input, const TensorSpec& weight, const TensorSpec& output,
                             const Conv2dOptions& options);

/// The rows of a matrix as the pixels of one line.
WindowGrid line_of(std::int64_t rows, std::int64_t pitch);

/// The dtype in which a product reads activations that have `depth` values for each tap: bf16 if the processor
/// multiplies those, which it does in pairs, and otherwise the one in which it computes.
DType operand_dtype(DType dtype, std::int64_t depth);

/// Asks for activations of `dtype` whose dimension `column_dim` is contiguous.
void stage_activations(const KernelRequest& request, std::size_t input, std::size_t column_dim, DType dtype,
                       Staging& staging);

// Each of these takes a staged request, and computes in f64 for f64 and otherwise in f32.

/// The best of the three below.
std::unique_ptr<Kernel> prepare_convolution(const KernelRequest& request, Product product);

/// Any product, as a GEMM that reads the image in place.
std::unique_ptr<Kernel> prepare_direct(const KernelRequest& request, const Product& product);

/// A convolution with one input and one output channel per group.
std::unique_ptr<Kernel> prepare_depthwise(const KernelRequest& request, const Product& product);

/// A convolution in Winograd's domain; null if that does not apply or would not be faster.
std::unique_ptr<Kernel> prepare_winograd(const KernelRequest& request, const Product& product);

/// A `conv2d` whose groups are narrower than a vector; otherwise null.
std::unique_ptr<Kernel> prepare_merged_groups(const KernelRequest& request, const Product& product);

/// A convolution over few channels, such as a network's first, in whatever layout and dtype its input is.
std::unique_ptr<Kernel> prepare_padded(const KernelRequest& request, const Product& product);

}  // namespace wick::cpu
