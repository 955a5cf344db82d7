#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/internal/precision.h>
#include <wick/nn/clip_grad.h>
#include <wick/ops.h>

#include <cmath>

namespace wick::nn {

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type,
                       bool error_if_nonfinite) {
  check(max_norm >= 0, "clip_grad_norm_: max_norm must not be negative, but is {}", max_norm);
  const NoGrad no_grad;
  std::vector<Tensor> grads;
  std::vector<Tensor> norms;
  for (const Tensor& parameter : parameters) {
    const Tensor grad = parameter.grad();
    if (!grad.defined() || grad.numel() == 0) continue;
    grads.push_back(grad);
    norms.push_back(norm(widened(grad), norm_type).to(grads[0].device()));
  }
  if (grads.empty()) return zeros({}, Device::cpu());
  Tensor total = norm(stack(norms), norm_type);
  const auto size = total.item<double>();
  check(!error_if_nonfinite || std::isfinite(size),
        "clip_grad_norm_: the gradients' norm is {}, so they cannot be clipped", size);
  const double factor = max_norm / (size + 1e-6);
  if (factor >= 1) return total;
  for (const Tensor& grad : grads) grad *= factor;
  return total;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double limit) {
  check(limit >= 0, "clip_grad_value_: the limit must not be negative, but is {}", limit);
  const NoGrad no_grad;
  for (const Tensor& parameter : parameters) {
    if (const Tensor grad = parameter.grad(); grad.defined()) clamp_(grad, -limit, limit);
  }
}

}  // namespace wick::nn
