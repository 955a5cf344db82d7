#include "product.h"

#include "epilogue.h"
#include "kernels.h"
#include "loops.h"
#include "matrix_view.h"
#include "padded_images.h"
#include "winograd_tiles.h"

namespace wick::cpu {
namespace {

std::size_t last_dim(const KernelRequest& request) { return request.outputs[0].shape().size() - 1; }

std::int64_t pitch_of(const Tensor& matrix, std::size_t column_dim) {
  return as_matrix(matrix.spec(), matrix.shape(), column_dim).value().pitch;
}

std::unique_ptr<Kernel> prepare_conv2d(const KernelRequest& request) {
  const auto& options = request.attributes_as<Conv2dOptions>();
  const TensorSpec& weight = request.inputs[kWeightInput].spec();
  // From half a vector of channels on, Winograd's savings outweigh its idle lanes.
  const bool suits_winograd =
      weight.shape[1] >= 8 && weight.shape[2] == 3 && weight.shape[3] == 3 && options.stride == Size2(1);
  const bool is_thin = has_thin_input(weight.shape, options) && !suits_winograd;
  Staging staging(request);
  stage_for_epilogue(request, kChannelDim, staging);
  // A depthwise convolution widens single values, so its depth need not be even.
  const std::int64_t depth = weight.shape[1] == 1 && weight.shape[0] == options.groups ? 2 : weight.shape[1];
  if (!is_thin) stage_activations(request, kActivationInput, kChannelDim, operand_dtype(weight.dtype, depth), staging);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    const Product product =
        describe_convolution(staged.inputs[kActivationInput].spec(), weight, staged.outputs[0].spec(), options);
    if (is_thin) return prepare_padded(staged, product);
    std::unique_ptr<Kernel> merged = prepare_merged_groups(staged, product);
    return merged ? std::move(merged) : prepare_convolution(staged, product);
  });
}

std::unique_ptr<Kernel> prepare_bmm(const KernelRequest& request) {
  const TensorSpec& b = request.inputs[kWeightInput].spec();
  Staging staging(request);
  stage_activations(request, kActivationInput, 2, operand_dtype(b.dtype, b.shape[1]), staging);
  staging.outputs[0] = dense_matrix(request.outputs[0].shape(), 2, b.dtype);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    const TensorSpec& a = staged.inputs[kActivationInput].spec();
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

bool Product::is_matrix_product() const {
  const std::int64_t line = grid.input.w * grid.pixel_stride;
  return grid.taps() == 1 && grid.window.stride == Size2(1) && grid.window.padding == Size2(0) &&
         grid.input == grid.output && (grid.input.h == 1 || grid.row_stride == line) &&
         (grid.batch == 1 || grid.image_stride == grid.input.h * line) && output_line_pitch == 0;
}

void Product::trim_kernel() {
  Window& window = grid.window;
  for (const auto& [axis, stride] : {std::pair(&Size2::h, weights.row), {&Size2::w, weights.column}}) {
    const std::int64_t dilation = window.dilation.*axis;
    const std::int64_t before = window.padding.*axis - (grid.output.*axis - 1) * window.stride.*axis;
    const std::int64_t first = ceil_div(std::max<std::int64_t>(before, 0), dilation);
    const std::int64_t end = std::min(
        window.kernel.*axis, ceil_div(std::max<std::int64_t>(grid.input.*axis + window.padding.*axis, 0), dilation));
    if (first >= end) continue;
    window.kernel.*axis = end - first;
    window.padding.*axis -= first * dilation;
    weights.first += first * stride;
  }
}

Product describe_convolution(const TensorSpec& input, const TensorSpec& weight, const TensorSpec& output,
                             const Conv2dOptions& options) {
  const Window window{{weight.shape[2], weight.shape[3]}, options.stride, options.padding, options.dilation};
  const std::int64_t out_channels = weight.shape[0] / options.groups;
  return {.grid = {input, output.shape, window},
          .groups = options.groups,
          .in_channels = weight.shape[1],
          .out_channels = out_channels,
          .input_group_stride = weight.shape[1],
          .output_group_stride = out_channels,
          .output_pitch = as_matrix(output, output.shape, kChannelDim).value_or(MatrixView{}).pitch,
          .column_dim = kChannelDim,
          .weights = {out_channels * weight.strides[0], weight.strides[0], weight.strides[1], weight.strides[2],
                      weight.strides[3]}};
}

WindowGrid line_of(std::int64_t rows, std::int64_t pitch) {
  WindowGrid grid;
  grid.input = grid.output = {1, rows};
  grid.pixel_stride = pitch;
  return grid;
}

DType operand_dtype(DType dtype, std::int64_t depth) {
  return dtype == DType::bf16 && pair_loops() != nullptr && depth % 2 == 0 ? dtype : compute_dtype(dtype);
}

void stage_activations(const KernelRequest& request, std::size_t input, std::size_t column_dim, DType dtype,
                       Staging& staging) {
  const TensorSpec& spec = request.inputs[input].spec();
  bool is_usable = spec.dtype == dtype;
  for (std::size_t d = 0; d < spec.shape.size(); ++d) {
    if (spec.shape[d] > 1)
      is_usable =
          is_usable && (d == column_dim ? spec.strides[d] == 1 : dtype != DType::bf16 || spec.strides[d] % 2 == 0);
  }
  if (!is_usable) staging.inputs[input] = dense_matrix(spec.shape, column_dim, dtype);
}

std::unique_ptr<Kernel> prepare_convolution(const KernelRequest& request, Product product) {
  product.trim_kernel();
  if (product.is_depthwise()) return prepare_depthwise(request, product);
  if (product.is_matrix_product()) product.grid = line_of(product.grid.count(), product.grid.pixel_stride);
  std::unique_ptr<Kernel> winograd = prepare_winograd(request, product);
  return winograd ? std::move(winograd) : prepare_direct(request, product);
}

std::unique_ptr<Kernel> prepare_linear(const KernelRequest& request) {
  const TensorSpec& input = request.inputs[kActivationInput].spec();
  const TensorSpec& weight = request.inputs[kWeightInput].spec();
  const DType dtype = operand_dtype(input.dtype, weight.shape[1]);
  const std::size_t dim = last_dim(request);
  Staging staging(request);
  stage_for_epilogue(request, dim, staging);
  stage_activations(request, kActivationInput, dim, dtype, staging);
  if (!has_contiguous_rows(input, dim, dtype)) staging.inputs[kActivationInput] = dense_matrix(input.shape, dim, dtype);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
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

void add_product_kernels(Backend& backend) {
  backend.set_kernel(
      "conv2d",
      {.prepare = prepare_conv2d,
       .accepts_epilogue = [](const KernelRequest& request) { return can_apply_epilogue(request, kChannelDim); },
       .candidates = kTileSizes.size()});
  backend.set_kernel("linear", {prepare_linear, [](const KernelRequest& request) {
                                  return can_apply_epilogue(request, last_dim(request));
                                }});
  backend.set_kernel("bmm", {prepare_bmm});
}

}  // namespace wick::cpu
