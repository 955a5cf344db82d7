#pragma once

#include <wick/autocast.h>
#include <wick/scope.h>

#include <utility>

namespace wick {

class Mode;

/// All that decides how this thread's ops run. It is one object, so that the dispatcher looks it up once.
struct ThreadState {
  Mode* innermost_mode = nullptr;
  const Scope* scope = nullptr;
  AutocastState autocast;
  bool grad_enabled = true;

  /// Inside a recorded op or a backward pass, whose weights are about to change.
  bool training = false;
};

extern constinit thread_local ThreadState thread_state;

inline std::shared_ptr<const Scope> shared_scope() {
  return thread_state.scope != nullptr ? thread_state.scope->shared_from_this() : nullptr;
}

/// Gives a variable another value for a scope.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value) : variable_(variable), outer_(std::exchange(variable, value)) {}
  ~Override() { variable_ = outer_; }
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;

 private:
  T& variable_;
  T outer_;
};

}  // namespace wick
