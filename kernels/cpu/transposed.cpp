#include <numeric>

#include "copy.h"
#include "epilogue.h"
#include "kernels.h"
#include "product.h"

namespace wick::cpu {
namespace {

/// Along one axis, the output pixels `first`, `first + stride`... and the taps that reach them. Those make an ordinary
/// convolution of stride 1, with the taps in reverse.
struct Phase {
  Phase(std::int64_t first, std::int64_t size, const Window& window, std::int64_t Size2::*axis) : first(first) {
    const std::int64_t stride = window.stride.*axis;
    const std::int64_t shared = std::gcd(stride, window.dilation.*axis);
    const auto reach = [&](std::int64_t tap) { return tap * window.dilation.*axis - window.padding.*axis - first; };
    count = ceil_div(size - first, stride);
    tap_step = stride / shared;
    dilation = window.dilation.*axis / shared;
    for (last_tap = window.kernel.*axis - 1; last_tap >= 0 && reach(last_tap) % stride != 0;) --last_tap;
    taps = last_tap < 0 ? 0 : last_tap / tap_step + 1;
    padding = reach(last_tap) / stride;
  }

  std::int64_t first;
  std::int64_t count;
  std::int64_t last_tap;
  std::int64_t tap_step;
  std::int64_t taps;
  std::int64_t padding;
  std::int64_t dilation;
};

/// The phases that some tap reaches.
std::vector<Phase> phases_of(std::int64_t size, const Window& window, std::int64_t Size2::*axis) {
  std::vector<Phase> phases;
  for (std::int64_t first = 0; first < std::min(size, window.stride.*axis); ++first) {
    if (const Phase phase(first, size, window, axis); phase.taps > 0) phases.push_back(phase);
  }
  return phases;
}

class TransposedKernel final : public Kernel {
 public:
  explicit TransposedKernel(const KernelRequest& request) {
    const Conv2dOptions& options = request.attributes_as<ConvGradientAttributes>().convolution;
    const TensorSpec& weight = request.inputs[kWeightInput].spec();
    const TensorSpec& output = request.outputs[0].spec();
    const Window window{{weight.shape[2], weight.shape[3]}, options.stride, options.padding, options.dilation};
    std::int64_t covered = 0;
    const std::vector<Phase> columns = phases_of(output.shape[3], window, &Size2::w);
    for (const Phase& y : phases_of(output.shape[2], window, &Size2::h)) {
      for (const Phase& x : columns) {
        const std::int64_t offset = y.first * output.strides[2] + x.first * output.strides[3];
        parts_.push_back(
            {prepare_convolution(request, describe(request, options, y, x)), offset * size_of(output.dtype)});
        covered += y.count * x.count;
      }
    }
    if (covered == output.shape[2] * output.shape[3]) return;
    const bool has_bias = request.inputs[kBiasInput].defined();
    background_.emplace(
        TensorSpec::contiguous({has_bias ? output.shape[1] : 1, 1, 1},
                               has_bias ? request.inputs[kBiasInput].dtype() : output.dtype, output.device),
        output);
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    constexpr std::int64_t zero = 0;
    if (background_)
      background_->run(context.threads, inputs[kBiasInput] != nullptr ? inputs[kBiasInput] : &zero, outputs[0]);
    for (const Part& part : parts_) {
      void* const first = static_cast<std::byte*>(outputs[0]) + part.byte_offset;
      part.kernel->run(context, inputs, {&first, 1});
    }
  }

  std::int64_t workspace_bytes() const override {
    std::int64_t bytes = 0;
    for (const Part& part : parts_) bytes = std::max(bytes, part.kernel->workspace_bytes());
    return bytes;
  }

  std::string algorithm() const override { return parts_.empty() ? "" : parts_[0].kernel->algorithm(); }

 private:
  struct Part {
    std::unique_ptr<Kernel> kernel;
    std::int64_t byte_offset;
  };

  static Product describe(const KernelRequest& request, const Conv2dOptions& options, const Phase& y, const Phase& x) {
    const TensorSpec& weight = request.inputs[kWeightInput].spec();
    const TensorSpec& output = request.outputs[0].spec();
    const std::int64_t in_channels = weight.shape[0] / options.groups;
    const Shape& strides = weight.strides;
    Product product{.grid = {request.inputs[kActivationInput].spec(),
                             {output.shape[0], 0, y.count, x.count},
                             {{y.taps, x.taps}, 1, {y.padding, x.padding}, {y.dilation, x.dilation}}},
                    .groups = options.groups,
                    .in_channels = in_channels,
                    .out_channels = weight.shape[1],
                    .input_group_stride = in_channels,
                    .output_group_stride = weight.shape[1],
                    .output_pitch = output.shape[1] * options.stride.w,
                    .column_dim = kChannelDim,
                    .weights = {in_channels * strides[0], strides[1], strides[0], -y.tap_step * strides[2],
                                -x.tap_step * strides[3], y.last_tap * strides[2] + x.last_tap * strides[3]}};
    if (options.stride == Size2(1)) return product;
    product.output_line_pitch = output.shape[3] * output.shape[1] * options.stride.h;
    product.output_image_pitch = output.shape[3] * output.shape[1] * output.shape[2];
    return product;
  }

  std::vector<Part> parts_;

  /// Fills the output with the bias, if there are pixels that no tap reaches.
  std::optional<StridedCopy> background_;
};

std::unique_ptr<Kernel> prepare_transposed(const KernelRequest& request) {
  const TensorSpec& output = request.outputs[0].spec();
  const std::int64_t depth =
      request.inputs[kWeightInput].size(0) / request.attributes_as<ConvGradientAttributes>().convolution.groups;
  Staging staging(request);
  stage_for_epilogue(request, kChannelDim, staging);
  stage_activations(request, kActivationInput, kChannelDim, operand_dtype(output.dtype, depth), staging);
  staging.outputs[0] = output.packed(MemoryFormat::channels_last);
  return prepare_staged(request, staging,
                        [](const KernelRequest& staged) { return std::make_unique<TransposedKernel>(staged); });
}

}  // namespace

void add_transposed_kernel(Backend& backend) { backend.set_kernel("conv_transpose2d", {prepare_transposed}); }

}  // namespace wick::cpu
