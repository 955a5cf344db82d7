#include "sync_batch_norm.h"

#include <wick/autograd.h>
#include <wick/internal/check.h>
#include <wick/nn/distributed.h>
#include <wick/ops.h>

namespace wick::nn {
namespace {

/// Every rank's loss depends on this rank's row, whose gradient is therefore their sum.
Tensor all_gather_with_gradient(const std::shared_ptr<distributed::ProcessGroup>& group, const Tensor& x) {
  return autograd::apply_function(
      {x}, [&](autograd::Context& /*context*/) { return std::vector{group->all_gather(x)}; },
      [group](autograd::Context& /*context*/, const std::vector<Tensor>& gradients) {
        check(!is_grad_enabled(), "a synchronised batch norm has no second derivative");
        return std::vector{group->all_reduce(gradients[0].clone(MemoryFormat::contiguous))[group->rank()]};
      })[0];
}

/// [3, channels]: this rank's count, mean and variance.
Tensor own_statistics(const Tensor& x) {
  Dims pixels{0};
  for (std::int64_t dim = 2; dim < x.dim(); ++dim) pixels.push_back(dim);
  const Tensor wide = x.to(promote_types(x.dtype(), DType::f32));
  const Tensor center = x.numel() == 0 ? sum(wide, pixels) : mean(wide, pixels);
  return stack({full_like(center, x.numel() / x.size(1)), center, x.numel() == 0 ? center : var(wide, pixels, false)});
}

}  // namespace

Tensor sync_batch_norm(const BatchNorm& norm, const Tensor& x, double momentum) {
  check(x.size(1) == norm.num_features() && is_floating_point(x.dtype()),
        "{}: needs a floating input with {} channels, not {} of {}", norm.type_name(), norm.num_features(), x.dtype(),
        x.shape());
  const std::vector<Tensor> ranks = unbind(all_gather_with_gradient(norm.process_group, own_statistics(x)), 1);
  const Tensor count = sum(ranks[0].detach(), 0);
  const Tensor shares = ranks[0].detach() / clamp(count, 1);
  const Tensor center = sum(shares * ranks[1], 0);
  const Tensor variance = sum(shares * (ranks[2] + square(ranks[1] - center)), 0);
  if (norm.running_mean.defined()) {
    const NoGrad no_grad;
    norm.running_mean.copy_(lerp(norm.running_mean, center, momentum));
    norm.running_var.copy_(lerp(norm.running_var, variance * count / clamp(count - 1, 1), momentum));
  }
  return batch_norm(x, center, variance, norm.weight, norm.bias, {.eps = norm.options.eps});
}

Module& convert_sync_batchnorm(Module& model, const std::shared_ptr<distributed::ProcessGroup>& group) {
  return model.apply([&](Module& module) {
    if (auto* const norm = dynamic_cast<BatchNorm*>(&module)) norm->process_group = group;
  });
}

}  // namespace wick::nn
