#include <wick/backward.h>
#include <wick/flop_formulas.h>
#include <wick/internal/check.h>
#include <wick/ops/convolution.h>
#include <wick/ops/reduction.h>

#include "checks.h"

// A convolution and its two gradients are three faces of one trilinear form, so each has the others as its gradients.
namespace wick {
namespace {

Size2 image_size(const Shape& shape) { return {shape[2], shape[3]}; }

Tensor convolved(const Tensor& x, const Tensor& weight, const Conv2dOptions& options, const Shape& shape);
Tensor transposed(const Tensor& y, const Tensor& weight, const Conv2dOptions& options, const Shape& shape);
Tensor correlated(const Tensor& x, const Tensor& y, const Conv2dOptions& options, const Shape& shape);

void bias_gradient(Backward& b) {
  if (b.needs(2)) b.set(2, sum(b.grad(), {0, 2, 3}));
}

double product_flops(const Tensor& x, const Tensor& weight, const Tensor& y) {
  return conv_flop_count(x.shape(), weight.shape(), y.shape());
}

void check_weight(std::string_view op, const Tensor& weight, std::int64_t groups) {
  check(weight.dim() == 4 && weight.numel() > 0,
        "{}: the weight has shape {}, but must have four dimensions and some elements", op, weight.shape());
  check(groups > 0 && weight.size(0) % groups == 0,
        "{}: the first dimension of the weight {} does not divide into {} groups", op, weight.shape(), groups);
}

OutputSpecs infer_conv2d(const OpCall& call) {
  const auto& options = call.attributes_as<Conv2dOptions>();
  const Tensor& x = call.inputs[0];
  const Tensor& weight = call.inputs[1];
  check_images("conv2d", x);
  check_weight("conv2d", weight, options.groups);
  check(x.size(1) == weight.size(1) * options.groups, "conv2d: input has {} channels but the weight {} expects {}",
        x.size(1), weight.shape(), weight.size(1) * options.groups);
  check_bias("conv2d", call.inputs[2], weight, weight.size(0));
  const Window window{image_size(weight.shape()), options.stride, options.padding, options.dilation};
  return {windowed_output(call, window, weight.size(0))};
}

constinit const Op kConv2d{
    .name = "conv2d",
    .infer = infer_conv2d,
    .gradient =
        [](Backward& b) {
          const auto& options = b.attributes_as<Conv2dOptions>();
          bias_gradient(b);
          if (b.needs(1)) b.set(1, correlated(b.input(0), b.grad(), options, b.input_spec(1).shape));
          if (b.needs(0)) b.set(0, transposed(b.grad(), b.input(1), options, b.input_spec(0).shape));
        },
    .keeps = {.factors = {0, 1}},
    .flops = [](const OpCall& call,
                const OpOutputs& outputs) { return product_flops(call.inputs[0], call.inputs[1], outputs[0]); },
    .autocast = Precision::reduced,
};

OutputSpecs infer_conv_transpose2d(const OpCall& call) {
  const auto& [options, size] = call.attributes_as<ConvGradientAttributes>();
  const Tensor& x = call.inputs[0];
  const Tensor& weight = call.inputs[1];
  check(x.size(1) == weight.size(0), "conv_transpose2d: input has {} channels but the weight {} expects {}", x.size(1),
        weight.shape(), weight.size(0));
  const std::int64_t channels = weight.size(1) * options.groups;
  check_bias(call.op.name, call.inputs[2], weight, channels);
  return {TensorSpec::channels_last({x.size(0), channels, size.h, size.w}, common_floating_dtype(call),
                                    common_device(call))};
}

constinit const Op kConvTranspose2d{
    .name = "conv_transpose2d",
    .infer = infer_conv_transpose2d,
    .gradient =
        [](Backward& b) {
          const Conv2dOptions& options = b.attributes_as<ConvGradientAttributes>().convolution;
          bias_gradient(b);
          if (b.needs(1)) b.set(1, correlated(b.grad(), b.input(0), options, b.input_spec(1).shape));
          if (b.needs(0)) b.set(0, convolved(b.grad(), b.input(1), options, b.input_spec(0).shape));
        },
    .keeps = {.factors = {0, 1}},
    .flops = [](const OpCall& call,
                const OpOutputs& outputs) { return product_flops(outputs[0], call.inputs[1], call.inputs[0]); },
    .autocast = Precision::reduced,
};

/// From the convolution's input and its output's gradient.
constinit const Op kWeightGradient{
    .name = "conv2d_weight_gradient",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const auto& [options, kernel] = call.attributes_as<ConvGradientAttributes>();
      const Shape shape{call.inputs[1].size(1), call.inputs[0].size(1) / options.groups, kernel.h, kernel.w};
      return {TensorSpec::contiguous(shape, common_floating_dtype(call), common_device(call))};
    },
    .gradient =
        [](Backward& b) {
          const Conv2dOptions& options = b.attributes_as<ConvGradientAttributes>().convolution;
          if (b.needs(0)) b.set(0, transposed(b.input(1), b.grad(), options, b.input_spec(0).shape));
          if (b.needs(1)) b.set(1, convolved(b.input(0), b.grad(), options, b.input_spec(1).shape));
        },
    .keeps = {.factors = {0, 1}},
    .flops = [](const OpCall& call,
                const OpOutputs& outputs) { return product_flops(call.inputs[0], outputs[0], call.inputs[1]); },
};

/// An `output_padding` of a stride or more leaves room for windows that `shape` lacks.
Tensor convolved(const Tensor& x, const Tensor& weight, const Conv2dOptions& options, const Shape& shape) {
  Tensor y = call_op(kConv2d, {x, weight, {}}, options);
  return y.shape() == shape ? y : y.slice(2, 0, shape[2]).slice(3, 0, shape[3]);
}

Tensor transposed(const Tensor& y, const Tensor& weight, const Conv2dOptions& options, const Shape& shape) {
  return call_op(kConvTranspose2d, {y, weight, {}}, ConvGradientAttributes{options, image_size(shape)});
}

Tensor correlated(const Tensor& x, const Tensor& y, const Conv2dOptions& options, const Shape& shape) {
  return call_op(kWeightGradient, {x, y}, ConvGradientAttributes{options, image_size(shape)});
}

Size2 transposed_size(const Tensor& x, const Tensor& weight, const ConvTranspose2dOptions& options) {
  constexpr std::string_view op = "conv_transpose2d";
  check_images(op, x);
  check_weight(op, weight, options.groups);
  const Window window{image_size(weight.shape()), options.stride, options.padding, options.dilation};
  check_window(op, window);
  Size2 size = image_size(x.shape());
  for (const auto axis : {&Size2::h, &Size2::w}) {
    const std::int64_t extra = options.output_padding.*axis;
    check(extra >= 0 && extra < std::max(options.stride.*axis, options.dilation.*axis),
          "{}: output_padding {} must be less than the stride {} or the dilation {}", op, options.output_padding,
          options.stride, options.dilation);
    size.*axis = (size.*axis - 1) * window.stride.*axis - 2 * window.padding.*axis +
                 window.dilation.*axis * (window.kernel.*axis - 1) + extra + 1;
  }
  check(size.h > 0 && size.w > 0, "{}: padding {} leaves nothing of the output for an input of shape {}", op,
        options.padding, x.shape());
  return size;
}

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const Conv2dOptions& options) {
  return with_batch_dim(x, [&](const Tensor& batch) { return call_op(kConv2d, {batch, weight, bias}, options); });
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const Conv1dOptions& options) {
  check(weight.dim() == 3, "conv1d: the weight has shape {}, but must be [out, in / groups, size]", weight.shape());
  const Conv2dOptions planar{{1, options.stride}, {0, options.padding}, {1, options.dilation}, options.groups};
  return as_one_row("conv1d", x, [&](const Tensor& row) { return conv2d(row, weight.unsqueeze(2), bias, planar); });
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose2dOptions& options) {
  return with_batch_dim(x, [&](const Tensor& batch) {
    const Conv2dOptions convolution{options.stride, options.padding, options.dilation, options.groups};
    return call_op(kConvTranspose2d, {batch, weight, bias},
                   ConvGradientAttributes{convolution, transposed_size(batch, weight, options)});
  });
}

}  // namespace wick
