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

Mode::Mode(const Interests& interests)
    : outer_(thread_state.innermost_mode),
      combined_{interests.watches_scopes || any_watches_scopes(), interests.accepts_plans && !any_needs_ops()} {
  thread_state.innermost_mode = this;
}

Mode::~Mode() { thread_state.innermost_mode = outer_; }

bool Mode::any_active() { return thread_state.innermost_mode != nullptr; }
bool Mode::any_watches_scopes() { return any_active() && thread_state.innermost_mode->combined_.watches_scopes; }
bool Mode::any_needs_ops() { return any_active() && !thread_state.innermost_mode->combined_.accepts_plans; }

void Mode::for_each(const std::function<void(Mode&)>& visit) {
  for (Mode* mode = thread_state.innermost_mode; mode != nullptr; mode = mode->outer_) visit(*mode);
}

void Mode::announce_access(const Tensor& tensor, Access access) {
  if (any_active()) for_each([&](Mode& mode) { mode.on_access(tensor, access); });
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
  Mode* const mode = state.innermost_mode;
  // Recording would take a composite without a gradient of its own apart, so the modes see it first.
  const bool waits = mode != nullptr && call.op.gradient == nullptr && call.op.decompose != nullptr;
  if (state.grad_enabled && !waits && touches_history(call)) return autograd::record(call);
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
