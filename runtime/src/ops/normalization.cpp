// Norms whose weight is constant over the pixels of a channel: batch norm and group norm.
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/internal/precision.h>
#include <wick/ops/factories.h>
#include <wick/ops/math.h>
#include <wick/ops/normalization.h>

#include "checks.h"
#include "pointwise.h"
#include "reduction.h"

namespace wick {
namespace {

struct Standardization {
  ReductionAttributes pixels;  ///< the dimensions over which the weight is constant
  Dims channels;               ///< any others that share statistics
  double eps;
};

/// The large tensor is reduced over its pixels only, which suits its layout, and the channels are merged afterwards.
Moments statistics(const Tensor& x, const Standardization& plan) {
  Moments parts = moments(x, plan.pixels);
  if (plan.channels.empty()) return parts;
  const Tensor center = mean(parts.mean, plan.channels, true);
  return {center, mean(parts.variance + square(parts.mean - center), plan.channels, true)};
}

// The arithmetic on each channel's statistics is a few ops of its own, since on a GPU each op is a launch.

constinit const Op kOverDeviation{
    .name = "over_deviation",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs {
      return {call.inputs[0] / sqrt(call.inputs[1] + call.inputs[2])};
    },
    .gradient =
        [](Backward& b) {
          const Tensor square = b.input(1) + b.input(2);
          if (b.needs(0)) b.set(0, b.grad() / sqrt(square));
          if (b.needs(1)) b.set(1, b.grad() * b.output() / (square * -2));
        },
    .keeps = {.inputs = {1, 2}, .outputs = {0}},
    .pointwise = true,
};

constinit const Op kSubcmul{
    .name = "subcmul",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs { return {call.inputs[0] - call.inputs[1] * call.inputs[2]}; },
    .gradient =
        [](Backward& b) {
          b.set(0, b.grad());
          if (b.needs(1)) b.set(1, -b.grad() * b.input(2));
          if (b.needs(2)) b.set(2, -b.grad() * b.input(1));
        },
    .keeps = {.factors = {1, 2}},
    .pointwise = true,
};

/// `x / sqrt(variance + eps)`, where an absent `x` is 1.
Tensor over_deviation(const Tensor& x, const Tensor& variance, double eps) {
  return apply(kOverDeviation, {x.defined() ? Operand(x) : Operand(1.0), variance, eps});
}

/// `a - b * c`, where an absent `a` is 0.
Tensor subcmul(const Tensor& a, const Tensor& b, const Tensor& c) {
  return apply(kSubcmul, {a.defined() ? Operand(a) : Operand(0.0), b, c});
}

Tensor standardized(const Tensor& x, const Moments& moments, double eps, const Tensor& weight, const Tensor& bias) {
  const Tensor scale = over_deviation(weight, moments.variance, eps);
  return scale_and_shift(x, scale, subcmul(bias, scale, moments.mean));
}

/// `x * a + y * b + c`, of the dtype of `x`.
constinit const Op kCombine{
    .name = "combine",
    .infer = infer_with_dtype_of<0>,
    .decompose = [](const OpCall& call) -> OpOutputs {
      const auto in = call.inputs;
      return {addcmul(addcmul(in[4], in[0], in[1]), in[2], in[3]).to(in[0].dtype())};
    },
    .pointwise = true,
};

/// Two passes: one for the sums that all three gradients are made of, and one for the input's.
void standardize_gradient(Backward& b) {
  const auto& plan = b.attributes_as<Standardization>();
  const Tensor x = b.input(0);
  const Tensor weight = b.input(1);
  // A second derivative must see how the statistics depend on the input.
  const Moments moments = is_grad_enabled() ? statistics(x, plan) : Moments{b.output(1), b.output(2)};
  Shape shape = x.shape();
  for (const std::int64_t d : reduced_dims(x, plan.pixels)) shape[d] = 1;
  const auto [total, correlation] = centered_sums(b.grad(), x, moments.mean.expand(shape), plan.pixels);
  const Tensor weight_grad = over_deviation(correlation, moments.variance, plan.eps);
  b.set(1, weight_grad);
  b.set(2, total);
  if (!b.needs(0)) return;

  const Tensor scale = over_deviation(weight, moments.variance, plan.eps);
  const Tensor share = scale / -reduced_count(x.shape(), plan.pixels);
  const auto negated_mean = [&](const Tensor& sums) {
    return plan.channels.empty() ? share * sums : mean(share * sums, plan.channels, true);
  };
  const Tensor slope = over_deviation(negated_mean(weight_grad), moments.variance, plan.eps);
  b.set(0, b.consume_grad(kCombine, {scale, x, slope, subcmul(negated_mean(total), slope, moments.mean)}));
}

/// From an input, a weight and a bias to the result, the mean and the variance.
constinit const Op kStandardize{
    .name = "standardize",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const auto& plan = call.attributes_as<Standardization>();
      TensorSpec output = call.inputs[0].spec().packed();
      output.device = common_device(call);
      Shape shape = infer_reduction({call.op, call.inputs, plan.pixels})[0].shape;
      for (const std::int64_t d : plan.channels) shape[d] = 1;
      const TensorSpec statistic = TensorSpec::contiguous(shape, plan.pixels.dtype, output.device);
      return {output, statistic, statistic};
    },
    .decompose = [](const OpCall& call) -> OpOutputs {
      const auto& plan = call.attributes_as<Standardization>();
      const Moments moments = statistics(call.inputs[0], plan);
      return {standardized(call.inputs[0], moments, plan.eps, call.inputs[1], call.inputs[2]), moments.mean,
              moments.variance};
    },
    .gradient = standardize_gradient,
    .keeps = {.inputs = {0, 1}, .outputs = {1, 2}},
    .by_products = {1, 2},
};

void check_channels(std::string_view op, const Tensor& x, std::span<const Tensor> per_channel_values) {
  check(x.dim() >= 2 && is_floating_point(x.dtype()), "{}: needs a floating input of [N, C, ...], not {} of {}", op,
        x.dtype(), x.shape());
  for (const Tensor& values : per_channel_values) {
    if (!values.defined()) continue;
    check(values.shape() == Shape{x.size(1)}, "{}: input has {} channels but a parameter or statistic has shape {}", op,
          x.size(1), values.shape());
    check_parameter_dtype(op, x, values);
  }
}

OutputSpecs infer_batch_norm(const OpCall& call) {
  const Tensor& x = call.inputs[0];
  const bool training = call.attributes_as<BatchNormOptions>().training;
  check_channels(call.op.name, x, call.inputs.subspan(1));
  check(call.inputs[1].defined() == call.inputs[2].defined() && (training || call.inputs[1].defined()),
        "batch_norm: give both running statistics; only in training may both be left out");
  check(!training || x.numel() != x.size(1),
        "batch_norm: training needs more than one value per channel, but the input has shape {}", x.shape());
  TensorSpec output = x.spec().packed();
  output.device = common_device(call);
  return {output};
}

OpOutputs decompose_batch_norm(const OpCall& call) {
  const auto& options = call.attributes_as<BatchNormOptions>();
  const Tensor& x = call.inputs[0];
  const auto channels = [&](std::size_t input) {
    return call.inputs[input].defined() ? per_channel(call.inputs[input], x) : Tensor();
  };
  if (!options.training)
    return {standardized(x, {channels(1), widened(channels(2))}, options.eps, channels(3), channels(4))};
  if (x.numel() == 0) return {x.clone()};

  const ReductionAttributes pixels{.dims = ~2U, .dtype = statistics_dtype(x.dtype())};
  // The CPU would have to gather each channel's planes first, so it takes large ones image by image.
  const bool by_image = x.device().is_cpu() && x.size(0) > 1 && x.stride(1) >= 256 && x.is_contiguous();
  const Standardization plan =
      by_image ? Standardization{{~3U, pixels.dtype}, 0, options.eps} : Standardization{pixels, {}, options.eps};
  const OpOutputs results = dispatch({kStandardize, std::array{x, channels(3), channels(4)}, plan});
  if (call.inputs[1].defined()) {
    const NoGrad no_grad;
    const double count = reduced_count(x.shape(), pixels);
    const auto follow = [&](const Tensor& running, const Tensor& statistic, double correction) {
      const auto number = [&](double value) { return Operand(value).as_tensor(statistic.dtype()); };
      call_op_into(running, kCombine,
                   {running, number(1 - options.momentum), statistic.view({-1}), number(options.momentum * correction),
                    number(0)});
    };
    follow(call.inputs[1], results[1], 1);
    follow(call.inputs[2], results[2], count / (count - 1));
  }
  return {results[0]};
}

constinit const Op kBatchNorm{.name = "batch_norm", .infer = infer_batch_norm, .decompose = decompose_batch_norm};

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, const BatchNormOptions& options) {
  return call_op(kBatchNorm, {x, running_mean, running_var, weight, bias}, options);
}

Tensor group_norm(const Tensor& x, std::int64_t groups, const Tensor& weight, const Tensor& bias, double eps) {
  check_channels("group_norm", x, std::array{weight, bias});
  check(groups > 0 && x.size(1) % groups == 0, "group_norm: {} channels do not divide into {} groups", x.size(1),
        groups);
  if (x.numel() == 0) return x.clone();
  const Tensor grouped = at_full_precision(x).reshape({x.size(0), groups, x.size(1) / groups, -1});
  const auto channels = [&](const Tensor& values) {
    return values.defined() ? values.reshape({1, groups, -1, 1}) : values;
  };
  const Standardization plan{{.dims = 1U << 3U, .dtype = statistics_dtype(x.dtype())}, 2, eps};
  // With a factor for each channel, a channels-last pixel is scaled in one run and not group by group.
  const bool needs_ones = !weight.defined() && x.stride(1) == 1;
  const Tensor factors = needs_ones ? ones({x.size(1)}, {plan.pixels.dtype, x.device()}) : weight;
  return call_op(kStandardize, {grouped, channels(factors), channels(bias)}, plan).reshape(x.shape());
}

Tensor normalize(const Tensor& x, double p, std::int64_t dim, double eps) {
  return x / clamp(norm(x, p, dim, true), eps);
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, std::int64_t dim, double eps) {
  const Shape shape = broadcast_shapes("cosine_similarity", a.shape(), b.shape());
  return sum(normalize(a.expand(shape), 2, dim, eps) * normalize(b.expand(shape), 2, dim, eps), dim);
}

}  // namespace wick
