#include <wick/internal/check.h>
#include <wick/nn/convolution.h>

namespace wick::nn {
namespace {

void check_groups(std::string_view layer, std::int64_t in_channels, std::int64_t out_channels, std::int64_t groups) {
  check(groups > 0 && in_channels % groups == 0 && out_channels % groups == 0,
        "{}: {} input and {} output channels cannot be split into {} groups", layer, in_channels, out_channels, groups);
}

template <class Size, class Options>
std::string describe(std::int64_t in_channels, std::int64_t out_channels, Size kernel, const Options& options,
                     const Tensor& bias) {
  std::string text =
      fmt::format("{}, {}, kernel_size={}, stride={}", in_channels, out_channels, kernel, options.stride);
  if (options.padding != Size(0)) text += fmt::format(", padding={}", options.padding);
  if (options.dilation != Size(1)) text += fmt::format(", dilation={}", options.dilation);
  if (options.groups != 1) text += fmt::format(", groups={}", options.groups);
  return bias.defined() ? text : text + ", bias=false";
}

}  // namespace

Conv1d::Conv1d(std::int64_t in_channels, std::int64_t out_channels, std::int64_t kernel_size,
               const Conv1dOptions& options)
    : options_{options.stride, options.padding, options.dilation, options.groups} {
  check_groups("Conv1d", in_channels, out_channels, options.groups);
  initialise_uniformly({out_channels, in_channels / options.groups, kernel_size}, options.bias ? out_channels : -1);
}

std::string Conv1d::extra_repr() const {
  return describe(weight.size(1) * options_.groups, weight.size(0), weight.size(2), options_, bias);
}

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2 kernel_size, const Conv2dOptions& options)
    : options_{options.stride, options.padding, options.dilation, options.groups}, padding_mode_(options.padding_mode) {
  check_groups("Conv2d", in_channels, out_channels, options.groups);
  initialise_uniformly({out_channels, in_channels / options.groups, kernel_size.h, kernel_size.w},
                       options.bias ? out_channels : -1);
}

Tensor Conv2d::forward(const Tensor& x) const {
  const CallScope scope(*this);
  if (padding_mode_ == PadMode::constant) return conv2d(x, weight, bias, options_);
  wick::Conv2dOptions inner = options_;
  const Size2 margin = std::exchange(inner.padding, 0);
  return conv2d(pad(x, {margin.w, margin.w, margin.h, margin.h}, {padding_mode_}), weight, bias, inner);
}

std::string Conv2d::extra_repr() const {
  constexpr std::array modes{"", ", padding_mode=reflect", ", padding_mode=replicate", ", padding_mode=circular"};
  return describe(weight.size(1) * options_.groups, weight.size(0), Size2(weight.size(2), weight.size(3)), options_,
                  bias) +
         modes[static_cast<std::size_t>(padding_mode_)];
}

ConvTranspose2d::ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Size2 kernel_size,
                                 const ConvTranspose2dOptions& options)
    : options_{options.stride, options.padding, options.output_padding, options.groups, options.dilation} {
  check_groups("ConvTranspose2d", in_channels, out_channels, options.groups);
  initialise_uniformly({in_channels, out_channels / options.groups, kernel_size.h, kernel_size.w},
                       options.bias ? out_channels : -1);
}

std::string ConvTranspose2d::extra_repr() const {
  return describe(weight.size(0), weight.size(1) * options_.groups, Size2(weight.size(2), weight.size(3)), options_,
                  bias);
}

}  // namespace wick::nn
