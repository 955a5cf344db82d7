// The members of `Tensor` that concern its gradient.
#include <wick/autograd.h>
#include <wick/internal/check.h>

#include "node.h"

namespace wick {

using autograd::Edge;
using autograd::GradientCell;
using autograd::Node;

namespace {

HookHandle add_hook(const Tensor& tensor, Node::Hook hook) {
  const Edge edge = autograd::edge_of(tensor);
  check(edge.node != nullptr, "register_hook: the tensor does not require gradients");
  auto& hooks = edge.node->outputs[edge.output].hooks;
  std::erase_if(hooks, [](const auto& old) { return old->removed; });
  const auto& added = hooks.emplace_back(std::make_shared<Node::Hook>(std::move(hook)));
  return HookHandle(std::shared_ptr<bool>(added, &added->removed));
}

}  // namespace

bool Tensor::requires_grad() const { return impl().has_gradient(); }

bool Tensor::is_leaf() const { return !requires_grad() || (!impl().is_stale() && impl().history.node->is_leaf()); }

const Tensor& Tensor::requires_grad_(bool value) const {
  check(!value || is_floating_point(dtype()), "requires_grad_: only floating tensors have gradients, not {}", dtype());
  check(value || is_leaf(), "requires_grad_: only a leaf can be frozen; detach() a computed tensor instead");
  if (value == requires_grad()) return *this;
  TensorImpl& self = impl();
  if (!self.history.node) {
    // A leaf's views must lead back to it, and not to whatever it was cut from.
    self.base = {};
    self.is_cut_off = false;
    autograd::add_output(std::make_shared<Node>(), *this);
  }
  if (!self.gradient) self.gradient = std::make_shared<GradientCell>();
  self.history.node->outputs[0].retained = value ? self.gradient : nullptr;
  self.requires_grad = value;
  return *this;
}

Tensor Tensor::detach() const { return TensorImpl::make(storage(), spec(), storage_offset()); }

Tensor Tensor::grad() const {
  if (!impl().gradient) return {};
  const std::lock_guard lock(impl().gradient->mutex);
  return impl().gradient->value;
}

void Tensor::set_grad(const Tensor& gradient) const {
  if (gradient.defined()) {
    check(gradient.shape() == shape() && gradient.dtype() == dtype() && gradient.device() == device(),
          "set_grad: a {} gradient of shape {} on {} does not fit a {} tensor of shape {} on {}", gradient.dtype(),
          gradient.shape(), gradient.device(), dtype(), shape(), device());
  }
  if (!impl().gradient) impl().gradient = std::make_shared<GradientCell>();
  const std::lock_guard lock(impl().gradient->mutex);
  impl().gradient->value = gradient;
}

void Tensor::retain_grad() const {
  const Edge edge = autograd::edge_of(*this);
  check(edge.node != nullptr, "retain_grad: the tensor does not require gradients");
  if (!impl().gradient) impl().gradient = std::make_shared<GradientCell>();
  edge.node->outputs[edge.output].retained = impl().gradient;
}

HookHandle Tensor::register_hook(GradientHook hook) const { return add_hook(*this, {std::move(hook)}); }

HookHandle Tensor::register_post_accumulate_grad_hook(std::function<void()> hook) const {
  check(is_leaf(), "register_post_accumulate_grad_hook: the tensor was computed, and is no leaf");
  return add_hook(*this, {nullptr, std::move(hook)});
}

void Tensor::backward(const BackwardOptions& options) const { autograd::backward({*this}, {}, options); }

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  autograd::backward({*this}, {gradient}, options);
}

}  // namespace wick
