#include <wick/dispatch.h>
#include <wick/grad_mode.h>

#include <algorithm>

#include "autograd/node.h"
#include "execute.h"
#include "thread_state.h"

namespace wick {
namespace {

bool any_has_gradient(std::span<const Tensor> tensors) {
  return std::any_of(tensors.begin(), tensors.end(),
                     [](const Tensor& tensor) { return tensor.defined() && TensorImpl::of(tensor).has_gradient(); });
}

/// A write through a view counts even if the view itself was cut off from its base's history.
bool touches_history(const OpCall& call) {
  return any_has_gradient(call.inputs) || any_has_gradient(call.destinations) ||
         (call.in_place() && any_has_gradient({&call.destinations[0].base(), 1}));
}

}  // namespace

constinit thread_local ThreadState thread_state;

Mode::Mode() : outer_(std::exchange(thread_state.innermost_mode, this)) {}
Mode::~Mode() { thread_state.innermost_mode = outer_; }

bool Mode::any_active() { return thread_state.innermost_mode != nullptr; }

void Mode::announce_access(const Tensor& tensor, Access access) {
  for (Mode* mode = thread_state.innermost_mode; mode != nullptr; mode = mode->outer_) mode->on_access(tensor, access);
}

OpOutputs Mode::decompose(const OpCall& call) {
  call.op.infer(call);  // the parts rely on its checks
  const Override watching(thread_state.innermost_mode, this);
  return run_parts(call);
}

OpOutputs dispatch(const OpCall& call) {
  ThreadState& state = thread_state;
  if (state.autocast.enabled != 0 && call.op.autocast != Precision::unchanged && !call.in_place()) {
    return dispatch_with_autocast(call);
  }
  if (state.grad_enabled && touches_history(call)) return autograd::record(call);
  Mode* const mode = state.innermost_mode;
  if (mode == nullptr) return execute(call);
  const Override suspended(state.innermost_mode, mode->outer_);
  return mode->handle(call);
}

Tensor call_op(const Op& op, std::initializer_list<Tensor> inputs, const std::any& attributes) {
  return std::move(dispatch({op, inputs, attributes})[0]);
}

void call_op_into(const Tensor& destination, const Op& op, std::initializer_list<Tensor> inputs,
                  const std::any& attributes) {
  dispatch({op, inputs, attributes, {&destination, 1}});
}

bool is_grad_enabled() { return thread_state.grad_enabled; }
GradMode::GradMode(bool enabled) : was_enabled_(std::exchange(thread_state.grad_enabled, enabled)) {}
GradMode::~GradMode() { thread_state.grad_enabled = was_enabled_; }

}  // namespace wick
