#include <wick/internal/check.h>
#include <wick/nn/layers.h>

#include <cmath>

namespace wick::nn {
namespace {

/// PyTorch's default for weights and biases alike: uniform within 1 / sqrt(fan_in).
Tensor initial_parameter(const Shape& shape, double fan_in) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(fan_in) : 0;
  return make_parameter(uniform_(empty(shape), -bound, bound));
}

}  // namespace

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options)
    : weight(initial_parameter({out_features, in_features}, static_cast<double>(in_features))) {
  if (options.bias) bias = initial_parameter({out_features}, static_cast<double>(in_features));
}

void Linear::members(Members& members) {
  members.parameter("weight", weight);
  members.parameter("bias", bias);
}

std::string Linear::extra_repr() const {
  return fmt::format("in_features={}, out_features={}, bias={}", weight.size(1), weight.size(0), bias.defined());
}

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2 kernel_size, const Conv2dOptions& options)
    : options_{options.stride, options.padding, options.dilation, options.groups} {
  check(options.groups > 0 && in_channels % options.groups == 0 && out_channels % options.groups == 0,
        "Conv2d: {} input and {} output channels cannot be split into {} groups", in_channels, out_channels,
        options.groups);
  const std::int64_t depth = in_channels / options.groups;
  const double fan_in =
      static_cast<double>(depth) * static_cast<double>(kernel_size.h) * static_cast<double>(kernel_size.w);
  weight = initial_parameter({out_channels, depth, kernel_size.h, kernel_size.w}, fan_in);
  if (options.bias) bias = initial_parameter({out_channels}, fan_in);
}

void Conv2d::members(Members& members) {
  members.parameter("weight", weight);
  members.parameter("bias", bias);
}

std::string Conv2d::extra_repr() const {
  std::string text = fmt::format("{}, {}, kernel_size={}, stride={}", weight.size(1) * options_.groups, weight.size(0),
                                 Size2(weight.size(2), weight.size(3)), options_.stride);
  if (options_.padding != Size2(0)) text += fmt::format(", padding={}", options_.padding);
  if (options_.dilation != Size2(1)) text += fmt::format(", dilation={}", options_.dilation);
  if (options_.groups != 1) text += fmt::format(", groups={}", options_.groups);
  return bias.defined() ? text : text + ", bias=false";
}

BatchNorm2d::BatchNorm2d(std::int64_t num_features, const BatchNorm2dOptions& options)
    : num_features_(num_features), options_(options) {
  if (options.affine) {
    weight = make_parameter(ones({num_features}));
    bias = make_parameter(zeros({num_features}));
  }
  if (options.track_running_stats) {
    running_mean = zeros({num_features});
    running_var = ones({num_features});
    num_batches_tracked = zeros({}, DType::i64);
  }
}

Tensor BatchNorm2d::forward(const Tensor& x) const {
  check(x.dim() == 4, "BatchNorm2d: needs an input of [N, C, H, W], not {}", x.shape());
  Tensor result = batch_norm(x, running_mean, running_var, weight, bias,
                             {is_training() || !running_mean.defined(), options_.momentum, options_.eps});
  if (is_training() && num_batches_tracked.defined()) num_batches_tracked += 1;
  return result;
}

void BatchNorm2d::members(Members& members) {
  members.parameter("weight", weight);
  members.parameter("bias", bias);
  members.buffer("running_mean", running_mean);
  members.buffer("running_var", running_var);
  members.buffer("num_batches_tracked", num_batches_tracked, Role::optional_buffer);
}

std::string BatchNorm2d::extra_repr() const {
  return fmt::format("{}, eps={}, momentum={}", num_features_, options_.eps, options_.momentum);
}

std::string MaxPool2d::extra_repr() const {
  return fmt::format("kernel_size={}, stride={}, padding={}", kernel_size_, options_.stride.value_or(kernel_size_),
                     options_.padding);
}

std::string AvgPool2d::extra_repr() const {
  return fmt::format("kernel_size={}, stride={}, padding={}", kernel_size_, options_.stride.value_or(kernel_size_),
                     options_.padding);
}

}  // namespace wick::nn
