#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/ops/convolution.h>

#include "checks.h"

namespace wick {
namespace {

OutputSpecs infer_conv2d(const OpCall& call) {
  const auto& options = call.attributes_as<Conv2dOptions>();
  const Tensor& x = call.inputs[0];
  const Tensor& weight = call.inputs[1];
  check_images("conv2d", x);
  check(weight.dim() == 4 && weight.numel() > 0,
        "conv2d: the weight has shape {}, but must be a non-empty [out, in / groups, height, width]", weight.shape());
  check(options.groups > 0 && weight.size(0) % options.groups == 0,
        "conv2d: the {} output channels of the weight {} do not divide into {} groups", weight.size(0), weight.shape(),
        options.groups);
  check(x.size(1) == weight.size(1) * options.groups, "conv2d: input has {} channels but the weight {} expects {}",
        x.size(1), weight.shape(), weight.size(1) * options.groups);
  check_bias("conv2d", call.inputs[2], weight);
  const Window window{{weight.size(2), weight.size(3)}, options.stride, options.padding, options.dilation};
  return {windowed_output(call, window, weight.size(0))};
}

double conv2d_flops(const OpCall& call, const OpOutputs& outputs) {
  const Tensor& weight = call.inputs[1];
  const std::int64_t terms = weight.numel() / weight.size(0);
  return 2.0 * static_cast<double>(outputs[0].numel()) * static_cast<double>(terms);
}

constinit const Op kConv2d{.name = "conv2d", .infer = infer_conv2d, .flops = conv2d_flops};

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const Conv2dOptions& options) {
  return with_batch_dim(x, [&](const Tensor& batch) { return call_op(kConv2d, {batch, weight, bias}, options); });
}

}  // namespace wick
