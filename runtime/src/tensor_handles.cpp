#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/tensor_handles.h>

#include "autograd/node.h"

namespace wick {

void swap_tensors(const Tensor& a, const Tensor& b) {
  if (a.identity() == b.identity()) return;
  for (const Tensor* tensor : {&a, &b}) {
    const bool views_history = tensor->base().defined() && tensor->base().requires_grad();
    check(tensor->is_leaf() && !views_history && TensorImpl::of(*tensor).history.node.use_count() <= 1,
          "swap_tensors: autograd holds the tensor of shape {} or a view of it; let go of what was computed from it",
          tensor->shape());
    Mode::announce_access(*tensor, Mode::Access::write);
  }
  const std::array handles{a, b};  // either may be a reference to the other's base
  for (const Tensor& tensor : handles) {
    tensor.storage()->mark_written();  // a plan that read one must not go on reading it
    TensorImpl::of(tensor).base = {};
  }
  std::swap(TensorImpl::of(handles[0]), TensorImpl::of(handles[1]));
}

Tensor TensorWeakRef::operator()() const {
  Tensor tensor;
  tensor.impl_ = impl_.lock();
  return tensor;
}

}  // namespace wick
