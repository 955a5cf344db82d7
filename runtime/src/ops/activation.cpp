#include <wick/internal/check.h>
#include <wick/ops/activation.h>
#include <wick/ops/logic.h>
#include <wick/ops/math.h>

#include <numbers>

#include "checks.h"
#include "pointwise.h"

namespace wick {
namespace {

using In = const Tensor&;

/// The op `grad * Slope(value)`. Back ends do that in one pass; the parts serve for second derivatives.
template <auto Slope>
constexpr Op backward_op(std::string_view name) {
  return {.name = name,
          .infer = infer_real,
          .decompose = [](const OpCall& call) -> OpOutputs { return {call.inputs[0] * Slope(call.inputs[1])}; },
          .pointwise = true};
}

template <const Op& BackwardOp>
constexpr Op from_input(std::string_view name) {
  return {.name = name,
          .infer = infer_real,
          .gradient = [](Backward& b) { b.set(0, b.consume_grad(BackwardOp, {b.input(0)})); },
          .keeps = {.inputs = {0}},
          .pointwise = true};
}

/// Where the output tells the slope, the input need not be kept, and the next layer keeps the output anyway.
template <const Op& BackwardOp>
constexpr Op from_output(std::string_view name, OutputSpecs (*infer)(const OpCall&) = infer_real) {
  return {.name = name,
          .infer = infer,
          .gradient = [](Backward& b) { b.set(0, b.consume_grad(BackwardOp, {b.output()})); },
          .keeps = {.outputs = {0}},
          .pointwise = true};
}

Tensor gelu_slope(In x) {
  constexpr double density_at_zero = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return (erf(x / std::numbers::sqrt2) + 1) / 2 + x * exp(x * x / -2) * density_at_zero;
}

Tensor gelu_tanh_slope(In x) {
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Tensor gate = sigmoid(x * (x * x * 0.044715 + 1) * scale);
  return gate + x * gate * (1 - gate) * (x * x * (3 * 0.044715) + 1) * scale;
}

Tensor mish_slope(In x) {
  const Tensor gate = tanh(softplus(x));
  return gate + x * sigmoid(x) * (1 - gate * gate);
}

Tensor hardsigmoid_slope(In x) { return (abs(x) < 3).to(x.dtype()) / 6; }

constinit const Op kReluBackward = backward_op<+[](In y) { return gt(y, 0); }>("relu_backward");
constinit const Op kRelu6Backward = backward_op<+[](In y) { return (y > 0) & (y < 6); }>("relu6_backward");
constinit const Op kSigmoidBackward = backward_op<+[](In y) { return y * (1 - y); }>("sigmoid_backward");
constinit const Op kTanhBackward = backward_op<+[](In y) { return 1 - y * y; }>("tanh_backward");
constinit const Op kSiluBackward =
    backward_op<+[](In x) { return sigmoid(x) + silu(x) * sigmoid(-x); }>("silu_backward");
constinit const Op kGeluBackward = backward_op<gelu_slope>("gelu_backward");
constinit const Op kGeluTanhBackward = backward_op<gelu_tanh_slope>("gelu_tanh_backward");
constinit const Op kMishBackward = backward_op<mish_slope>("mish_backward");
constinit const Op kHardsigmoidBackward = backward_op<hardsigmoid_slope>("hardsigmoid_backward");
constinit const Op kHardswishBackward =
    backward_op<+[](In x) { return hardsigmoid(x) + x * hardsigmoid_slope(x); }>("hardswish_backward");
constinit const Op kSoftplusBackward = backward_op<sigmoid>("softplus_backward");
constinit const Op kLogsigmoidBackward = backward_op<+[](In x) { return sigmoid(-x); }>("logsigmoid_backward");

constinit const Op kRelu = from_output<kReluBackward>("relu", infer_numeric);
constinit const Op kRelu6 = from_output<kRelu6Backward>("relu6", infer_numeric);
constinit const Op kSigmoid = from_output<kSigmoidBackward>("sigmoid");
constinit const Op kTanh = from_output<kTanhBackward>("tanh");
constinit const Op kSilu = from_input<kSiluBackward>("silu");
constinit const Op kGelu = from_input<kGeluBackward>("gelu");
constinit const Op kGeluTanh = from_input<kGeluTanhBackward>("gelu_tanh");
constinit const Op kMish = from_input<kMishBackward>("mish");
constinit const Op kHardsigmoid = from_input<kHardsigmoidBackward>("hardsigmoid");
constinit const Op kHardswish = from_input<kHardswishBackward>("hardswish");
constinit const Op kSoftplus = from_input<kSoftplusBackward>("softplus");
constinit const Op kLogsigmoid = from_input<kLogsigmoidBackward>("logsigmoid");

constinit const Op kLeakyReluBackward{
    .name = "leaky_relu_backward",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs {
      return {where(call.inputs[1] > 0, call.inputs[0], call.inputs[0] * call.inputs[2])};
    },
    .pointwise = true,
};

constinit const Op kLeakyRelu{
    .name = "leaky_relu",
    .infer = infer_real,
    .gradient =
        [](Backward& b) {
          if (b.needs(1)) b.set(1, where(b.input(0) > 0, 0, b.grad() * b.input(0)));
          if (b.needs(0)) b.set(0, b.consume_grad(kLeakyReluBackward, {b.input(0), b.input(1)}));
        },
    .keeps = {.inputs = {0, 1}},
    .pointwise = true,
};

constinit const Op kEluBackward{
    .name = "elu_backward",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs {
      const Tensor& x = call.inputs[1];
      return {where(x > 0, call.inputs[0], call.inputs[0] * exp(clamp(x, {}, 0)).to(x.dtype()) * call.inputs[2])};
    },
    .pointwise = true,
};

constinit const Op kElu{
    .name = "elu",
    .infer = infer_real,
    .gradient =
        [](Backward& b) {
          b.set(0, b.consume_grad(kEluBackward, {b.input(0), b.input(1)}));
        },
    .keeps = {.inputs = {0, 1}},
    .pointwise = true,
};

const Tensor& overwrite(const Tensor& x, const Op& op, std::initializer_list<Operand> operands) {
  apply(op, operands, &x);
  return x;
}

}  // namespace

Tensor relu(const Tensor& x) { return call_op(kRelu, {x}); }
Tensor relu6(const Tensor& x) { return call_op(kRelu6, {x}); }
Tensor leaky_relu(const Tensor& x, double negative_slope) { return apply(kLeakyRelu, {x, negative_slope}); }
Tensor silu(const Tensor& x) { return call_op(kSilu, {x}); }
Tensor hardswish(const Tensor& x) { return call_op(kHardswish, {x}); }
Tensor hardsigmoid(const Tensor& x) { return call_op(kHardsigmoid, {x}); }
Tensor mish(const Tensor& x) { return call_op(kMish, {x}); }
Tensor sigmoid(const Tensor& x) { return call_op(kSigmoid, {x}); }
Tensor tanh(const Tensor& x) { return call_op(kTanh, {x}); }
Tensor softplus(const Tensor& x) { return call_op(kSoftplus, {x}); }
Tensor logsigmoid(const Tensor& x) { return call_op(kLogsigmoid, {x}); }
Tensor elu(const Tensor& x, double alpha) { return apply(kElu, {x, alpha}); }

Tensor gelu(const Tensor& x, GeluApproximation approximate) {
  return call_op(approximate == GeluApproximation::tanh ? kGeluTanh : kGelu, {x});
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  const std::int64_t channels = x.dim() > 1 ? x.size(1) : 1;
  check(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels),
        "prelu: a weight of shape {} is neither one slope nor one for each of {} channels", weight.shape(), channels);
  const Tensor slopes = weight.to(x.dtype());
  return call_op(kLeakyRelu, {x, weight.numel() == 1 ? slopes.view({}) : per_channel(slopes, x)});
}

const Tensor& relu_(const Tensor& x) { return overwrite(x, kRelu, {x}); }
const Tensor& relu6_(const Tensor& x) { return overwrite(x, kRelu6, {x}); }
const Tensor& leaky_relu_(const Tensor& x, double negative_slope) {
  return overwrite(x, kLeakyRelu, {x, negative_slope});
}
const Tensor& silu_(const Tensor& x) { return overwrite(x, kSilu, {x}); }
const Tensor& hardswish_(const Tensor& x) { return overwrite(x, kHardswish, {x}); }

}  // namespace wick
