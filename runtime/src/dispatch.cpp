#include <wick/dispatch.h>
#include <wick/grad_mode.h>

#include <utility>

#include "execute.h"

namespace wick {
namespace {

thread_local Mode* innermost_mode = nullptr;
thread_local bool grad_enabled = true;

/// Makes `mode` the innermost for a scope.
class ModeSwitch {
 public:
  explicit ModeSwitch(Mode* mode) : previous_(std::exchange(innermost_mode, mode)) {}
  ~ModeSwitch() { innermost_mode = previous_; }
  ModeSwitch(const ModeSwitch&) = delete;
  ModeSwitch& operator=(const ModeSwitch&) = delete;

 private:
  Mode* previous_;
};

}  // namespace

Mode::Mode() : outer_(std::exchange(innermost_mode, this)) {}
Mode::~Mode() { innermost_mode = outer_; }

bool Mode::any_active() { return innermost_mode != nullptr; }

void Mode::announce_access(const Tensor& tensor, Access access) {
  for (Mode* mode = innermost_mode; mode != nullptr; mode = mode->outer_) mode->on_access(tensor, access);
}

OpOutputs Mode::decompose(const OpCall& call) {
  call.op.infer(call);  // the parts rely on its checks
  const ModeSwitch watching(this);
  return call.op.decompose(call);
}

OpOutputs dispatch(const OpCall& call) {
  Mode* const mode = innermost_mode;
  if (mode == nullptr) return execute(call);
  const ModeSwitch suspended(mode->outer_);
  return mode->handle(call);
}

Tensor call_op(const Op& op, std::initializer_list<Tensor> inputs, const std::any& attributes) {
  return std::move(dispatch({op, inputs, attributes})[0]);
}

void call_op_into(const Tensor& destination, const Op& op, std::initializer_list<Tensor> inputs,
                  const std::any& attributes) {
  dispatch({op, inputs, attributes, &destination});
}

bool is_grad_enabled() { return grad_enabled; }
NoGrad::NoGrad() : was_enabled_(std::exchange(grad_enabled, false)) {}
NoGrad::~NoGrad() { grad_enabled = was_enabled_; }

}  // namespace wick
