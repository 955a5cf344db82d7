#include "checks.h"

#include <wick/internal/check.h>

#include <algorithm>

namespace wick {
namespace {

/// Far above any real window, and low enough that products of two such numbers cannot overflow.
constexpr std::int64_t kMaxWindowValue = 1 << 24;

bool within(Size2 size, std::int64_t least) {
  return std::min(size.h, size.w) >= least && std::max(size.h, size.w) <= kMaxWindowValue;
}

/// How many windows fit along one axis; not positive if none does.
std::int64_t positions(std::int64_t size, const Window& window, std::int64_t Size2::*axis, bool ceil_mode) {
  const std::int64_t stride = window.stride.*axis;
  const std::int64_t padding = window.padding.*axis;
  const std::int64_t reach = window.dilation.*axis * (window.kernel.*axis - 1) + 1;
  const std::int64_t slack = size + 2 * padding - reach + (ceil_mode ? stride - 1 : 0);
  if (slack < 0) return 0;
  const std::int64_t count = slack / stride + 1;
  const bool starts_in_padding = (count - 1) * stride >= size + padding;
  return ceil_mode && starts_in_padding ? count - 1 : count;
}

}  // namespace

std::string to_string(Size2 size) { return fmt::format("({}, {})", size.h, size.w); }

DType common_floating_dtype(const OpCall& call) {
  const DType dtype = call.inputs[0].dtype();
  check(is_floating_point(dtype), "{}: needs a floating input, not {}; convert it with to()", call.op.name, dtype);
  for (const Tensor& other : call.inputs) {
    if (other.defined() && other.dtype() != dtype) {
      fail("{}: the input is {} but another operand is {}; convert one with to()", call.op.name, dtype, other.dtype());
    }
  }
  return dtype;
}

void check_bias(std::string_view op, const Tensor& bias, const Tensor& weight, std::int64_t channels) {
  if (!bias.defined()) return;
  check(bias.shape() == Shape{channels}, "{}: the bias has shape {} but the weight {} needs [{}]", op, bias.shape(),
        weight.shape(), channels);
}

void check_parameter_dtype(std::string_view op, const Tensor& x, const Tensor& parameter) {
  check(is_floating_point(parameter.dtype()) && (x.dtype() == DType::f64) == (parameter.dtype() == DType::f64),
        "{}: the input is {} but a parameter or statistic is {}; convert one with to()", op, x.dtype(),
        parameter.dtype());
}

void check_window(std::string_view op, const Window& window) {
  check(within(window.kernel, 1) && within(window.stride, 1) && within(window.dilation, 1) && within(window.padding, 0),
        "{}: kernel size {}, stride {} and dilation {} must be from 1, and padding {} from 0, to {}", op, window.kernel,
        window.stride, window.dilation, window.padding, kMaxWindowValue);
}

Tensor empty_result(const OpCall& call, const TensorSpec& spec) {
  const bool has_data =
      std::all_of(call.inputs.begin(), call.inputs.end(), [](const Tensor& input) { return input.has_data(); });
  return has_data ? Tensor(spec) : Tensor::placeholder(spec);
}

Tensor per_channel(const Tensor& values, const Tensor& x) {
  Shape shape = Shape::filled(x.shape().size(), 1);
  shape[1] = x.size(1);
  return values.view(shape);
}

void check_sequences(std::string_view op, const Tensor& x) {
  check(x.dim() == 2 || x.dim() == 3, "{}: the input has shape {}, but must be [N, C, L] or [C, L]", op, x.shape());
}

void check_images(std::string_view op, const Tensor& x) {
  check(x.dim() == 4, "{}: the input has shape {}, but must be [N, C, H, W] or [C, H, W]", op, x.shape());
  check(x.size(2) > 0 && x.size(3) > 0, "{}: the images in an input of shape {} have no pixels", op, x.shape());
}

TensorSpec windowed_output(const OpCall& call, const Window& window, std::int64_t channels, bool ceil_mode) {
  const std::string_view op = call.op.name;
  check_window(op, window);
  const Shape& x = call.inputs[0].shape();
  const Size2 output{positions(x[2], window, &Size2::h, ceil_mode), positions(x[3], window, &Size2::w, ceil_mode)};
  check(output.h > 0 && output.w > 0,
        "{}: a {} kernel with dilation {} does not fit an input of shape {} with padding {}", op, window.kernel,
        window.dilation, x, window.padding);
  return TensorSpec::channels_last({x[0], channels, output.h, output.w}, common_floating_dtype(call),
                                   common_device(call));
}

}  // namespace wick
