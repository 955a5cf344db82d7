#include "product.h"

#include <wick/ops/convolution.h>

#include "epilogue.h"
#include "kernels.h"
#include "loops.h"
#include "matrix_view.h"

namespace wick::cpu {
namespace {

constexpr std::size_t kChannelDim = 1;

std::size_t last_dim(const KernelRequest& request) { return request.outputs[0].shape().size() - 1; }

std::int64_t pitch_of(const Tensor& matrix, std::size_t column_dim) {
  return as_matrix(matrix.spec(), matrix.shape(), column_dim).value().pitch;
}

Product describe_conv2d(const KernelRequest& request) {
  const auto& options = request.attributes_as<Conv2dOptions>();
  const TensorSpec& weight = request.inputs[kWeightInput].spec();
  const Window window{{weight.shape[2], weight.shape[3]}, options.stride, options.padding, options.dilation};
  const std::int64_t out_channels = weight.shape[0] / options.groups;
  return {.grid = {request.inputs[kActivationInput].spec(), request.outputs[0].shape(), window},
          .groups = options.groups,
          .in_channels = weight.shape[1],
          .out_channels = out_channels,
          .input_group_stride = weight.shape[1],
          .output_group_stride = out_channels,
          .output_pitch = pitch_of(request.outputs[0], kChannelDim),
          .column_dim = kChannelDim,
          .weights = {out_channels * weight.strides[0], weight.strides[0], weight.strides[1], weight.strides[2],
                      weight.strides[3]}};
}

std::unique_ptr<Kernel> prepare_conv2d(const KernelRequest& request) {
  const TensorSpec& input = request.inputs[kActivationInput].spec();
  const DType dtype = compute_dtype(input.dtype);
  const bool is_thin = has_thin_input(request);
  Staging staging(request);
  stage_for_epilogue(request, kChannelDim, staging);
  if (!is_thin && !has_contiguous_channels(input, dtype)) {
    staging.inputs[kActivationInput] = dense_matrix(input.shape, kChannelDim, dtype);
  }
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    const Product product = describe_conv2d(staged);
    if (is_thin) return prepare_padded(staged, product);
    if (product.in_channels == 1 && product.out_channels == 1) return prepare_depthwise(staged, product);
    std::unique_ptr<Kernel> winograd = prepare_winograd(staged, product);
    return winograd ? std::move(winograd) : prepare_direct(staged, product);
  });
}

/// The rows of a matrix as the pixels of one line.
WindowGrid line_of(std::int64_t rows, std::int64_t pitch) {
  WindowGrid grid;
  grid.input = grid.output = {1, rows};
  grid.pixel_stride = pitch;
  return grid;
}

std::unique_ptr<Kernel> prepare_linear(const KernelRequest& request) {
  const TensorSpec& input = request.inputs[kActivationInput].spec();
  const DType dtype = compute_dtype(input.dtype);
  const std::size_t dim = last_dim(request);
  Staging staging(request);
  stage_for_epilogue(request, dim, staging);
  if (!has_contiguous_rows(input, dim, dtype)) staging.inputs[kActivationInput] = dense_matrix(input.shape, dim, dtype);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    const TensorSpec& weight = staged.inputs[kWeightInput].spec();
    const Tensor& output = staged.outputs[0];
    return prepare_direct(
        staged, {.grid = line_of(output.numel() / weight.shape[0], pitch_of(staged.inputs[kActivationInput], dim)),
                 .in_channels = weight.shape[1],
                 .out_channels = weight.shape[0],
                 .output_pitch = pitch_of(output, dim),
                 .column_dim = dim,
                 .weights = {.out = weight.strides[0], .in = weight.strides[1]}});
  });
}

std::unique_ptr<Kernel> prepare_bmm(const KernelRequest& request) {
  const TensorSpec& input = request.inputs[kActivationInput].spec();
  const DType dtype = compute_dtype(input.dtype);
  Staging staging(request);
  if (input.dtype != dtype || input.strides[2] != 1)
    staging.inputs[kActivationInput] = dense_matrix(input.shape, 2, dtype);
  staging.output = dense_matrix(request.outputs[0].shape(), 2, dtype);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    const TensorSpec& a = staged.inputs[kActivationInput].spec();
    const TensorSpec& b = staged.inputs[kWeightInput].spec();
    return prepare_direct(staged, {.grid = line_of(a.shape[1], a.strides[1]),
                                   .groups = a.shape[0],
                                   .in_channels = a.shape[2],
                                   .out_channels = b.shape[2],
                                   .input_group_stride = a.strides[0],
                                   .output_group_stride = a.shape[1] * b.shape[2],
                                   .output_pitch = b.shape[2],
                                   .column_dim = 2,
                                   .weights = {.group = b.strides[0], .out = b.strides[2], .in = b.strides[1]}});
  });
}

}  // namespace

void add_product_kernels(Backend& backend) {
  backend.set_kernel("conv2d", {prepare_conv2d,
                                [](const KernelRequest& request) { return can_apply_epilogue(request, kChannelDim); }});
  backend.set_kernel("linear", {prepare_linear, [](const KernelRequest& request) {
                                  return can_apply_epilogue(request, last_dim(request));
                                }});
  backend.set_kernel("bmm", {prepare_bmm});
}

}  // namespace wick::cpu
