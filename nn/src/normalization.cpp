#include <wick/distributed.h>
#include <wick/internal/check.h>
#include <wick/nn/normalization.h>

#include "parallel/sync_batch_norm.h"

namespace wick::nn {

BatchNorm::BatchNorm(std::int64_t num_features, const BatchNormOptions& options)
    : options(options), num_features_(num_features) {
  initialise_as_identity({num_features}, options.affine, options.affine);
  if (options.track_running_stats) {
    running_mean = zeros({num_features});
    running_var = ones({num_features});
    num_batches_tracked = zeros({}, DType::i64);
  }
}

Tensor BatchNorm::apply_to(const Tensor& x, const char* expected) const {
  if (is_folded_) return x;
  const CallScope scope(*this);
  if (expected != nullptr) fail("{}: needs an input of {}, not {}", type_name(), expected, x.shape());
  const bool counts = is_training() && num_batches_tracked.defined();
  const bool averages = counts && !options.momentum && num_batches_tracked.has_data();
  const double momentum = averages ? 1 / (num_batches_tracked.item<double>() + 1) : options.momentum.value_or(0);
  const bool is_joint = is_training() && process_group && process_group->world_size() > 1 && x.has_data();
  Tensor result = is_joint ? sync_batch_norm(*this, x, momentum)
                           : batch_norm(x, running_mean, running_var, weight, bias,
                                        {is_training() || !running_mean.defined(), momentum, options.eps});
  if (counts) num_batches_tracked += 1;
  return result;
}

void BatchNorm::members(Members& members) {
  WeightedLayer::members(members);
  members.buffer("running_mean", running_mean);
  members.buffer("running_var", running_var);
  members.buffer("num_batches_tracked", num_batches_tracked, Role::optional_buffer);
}

void BatchNorm::mark_folded() {
  weight = bias = running_mean = running_var = num_batches_tracked = {};
  is_folded_ = true;
  mark_changed();
}

std::string BatchNorm::type_name() const { return is_folded_ ? "Identity" : Module::type_name(); }

std::string BatchNorm::extra_repr() const {
  if (is_folded_) return {};
  return fmt::format("{}, eps={}, momentum={}", num_features_, options.eps,
                     options.momentum ? fmt::format("{}", *options.momentum) : "none");
}

GroupNorm::GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options)
    : groups_(num_groups), channels_(num_channels), eps_(options.eps) {
  check(num_groups > 0 && num_channels % num_groups == 0, "GroupNorm: {} channels do not divide into {} groups",
        num_channels, num_groups);
  initialise_as_identity({num_channels}, options.affine, options.affine);
}

std::string GroupNorm::extra_repr() const { return fmt::format("{}, {}, eps={}", groups_, channels_, eps_); }

LayerNorm::LayerNorm(const Dims& normalized_shape, const LayerNormOptions& options)
    : shape_(normalized_shape), eps_(options.eps) {
  initialise_as_identity(shape_, options.elementwise_affine, options.elementwise_affine && options.bias);
}

std::string LayerNorm::extra_repr() const { return fmt::format("{}, eps={}", shape_, eps_); }

RMSNorm::RMSNorm(const Dims& normalized_shape, const RMSNormOptions& options)
    : shape_(normalized_shape), eps_(options.eps) {
  initialise_as_identity(shape_, options.elementwise_affine, false);
}

}  // namespace wick::nn
