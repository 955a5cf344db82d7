#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/ops/factories.h>
#include <wick/ops/normalization.h>
#include <wick/ops/pointwise.h>
#include <wick/ops/reduction.h>

namespace wick {
namespace {

/// Statistics are computed in f32 or wider.
Tensor widened(const Tensor& x) { return x.to(promote_types(x.dtype(), DType::f32)); }

/// A vector of one value per channel, shaped to broadcast against `x`.
Tensor per_channel(const Tensor& values, const Tensor& x) {
  Shape shape = Shape::filled(x.shape().size(), 1);
  shape[1] = x.size(1);
  return values.view(shape);
}

OutputSpecs infer_batch_norm(const OpCall& call) {
  const Tensor& x = call.inputs[0];
  const bool training = call.attributes_as<BatchNormOptions>().training;
  check(x.dim() >= 2 && is_floating_point(x.dtype()), "batch_norm: needs a floating input of [N, C, ...], not {} of {}",
        x.dtype(), x.shape());
  for (const Tensor& values : call.inputs.subspan(1)) {
    if (values.defined() && values.shape() != Shape{x.size(1)}) {
      fail("batch_norm: input has {} channels but a parameter or statistic has shape {}", x.size(1), values.shape());
    }
  }
  check(call.inputs[1].defined() == call.inputs[2].defined() && (training || call.inputs[1].defined()),
        "batch_norm: give both running statistics; only in training may both be left out");
  check(!training || x.numel() != x.size(1),
        "batch_norm: training needs more than one value per channel, but the input has shape {}", x.shape());
  TensorSpec output = x.spec().packed();
  output.device = common_device(call);
  return {output};
}

/// `(x - center) / sqrt(variance + eps) * weight + bias` in one pass, with a null `center` taken as zero.
Tensor normalize(const OpCall& call, const Tensor& x, const Tensor* center, const Tensor& variance) {
  const Tensor& weight = call.inputs[3];
  const Tensor& bias = call.inputs[4];
  Tensor scale = rsqrt(widened(variance) + call.attributes_as<BatchNormOptions>().eps);
  if (weight.defined()) scale = scale * weight;
  Tensor shift = bias.defined() ? bias : zeros_like(scale);
  if (center != nullptr) shift = shift - scale * *center;
  return addcmul(per_channel(shift, x), x, per_channel(scale, x)).to(call.inputs[0].dtype());
}

OpOutputs decompose_batch_norm(const OpCall& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& running_mean = call.inputs[1];
  const Tensor& running_var = call.inputs[2];
  const auto& options = call.attributes_as<BatchNormOptions>();
  if (!options.training) return {normalize(call, x, &running_mean, running_var)};
  if (x.numel() == 0) return {x.clone()};

  Shape dims{0};
  for (std::int64_t d = 2; d < x.dim(); ++d) dims.push_back(d);
  const Tensor wide = widened(x);
  const Tensor batch_mean = mean(wide, dims);
  const Tensor centered = wide - per_channel(batch_mean, x);
  const Tensor variance = mean(centered * centered, dims);
  if (running_mean.defined()) {
    const double count = static_cast<double>(x.numel()) / static_cast<double>(x.size(1));
    running_mean += (batch_mean - running_mean) * options.momentum;
    running_var += (variance * (count / (count - 1)) - running_var) * options.momentum;
  }
  return {normalize(call, centered, nullptr, variance)};
}

constinit const Op kBatchNorm{.name = "batch_norm", .infer = infer_batch_norm, .decompose = decompose_batch_norm};

constinit const Op kSoftmax{
    .name = "softmax",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const Tensor& x = call.inputs[0];
      check(is_floating_point(x.dtype()), "softmax: needs a floating tensor, not {}; convert it with to()", x.dtype());
      wrap_dim("softmax", call.attributes_as<std::int64_t>(), x.shape().size());
      return {x.spec().packed()};
    },
    .decompose = [](const OpCall& call) -> OpOutputs {
      const Tensor x = widened(call.inputs[0]);
      if (x.numel() == 0) return {call.inputs[0].clone()};
      const Shape dim{call.attributes_as<std::int64_t>()};
      const Tensor weights = exp(x - amax(x, dim, true));
      return {(weights / sum(weights, dim, true)).to(call.inputs[0].dtype())};
    },
};

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, const BatchNormOptions& options) {
  return call_op(kBatchNorm, {x, running_mean, running_var, weight, bias}, options);
}

Tensor softmax(const Tensor& x, std::int64_t dim) { return call_op(kSoftmax, {x}, dim); }

}  // namespace wick
