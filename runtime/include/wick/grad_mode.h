#pragma once

#include <wick/export.h>

#include <functional>
#include <utility>

namespace wick {

/// Whether this thread's ops record what a backward pass needs.
WICK_API bool is_grad_enabled();

/// Turns gradient recording on or off for a scope.
class WICK_API GradMode {
 public:
  explicit GradMode(bool enabled);
  ~GradMode();
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;

 private:
  bool was_enabled_;
};

/// A scope that wants no gradients. Only inside one may an op overwrite a trainable parameter.
class WICK_API NoGrad : GradMode {
 public:
  NoGrad() : GradMode(false) {}
};

/// The scope in which to run a model for its results alone.
class WICK_API InferenceMode : NoGrad {};

/// A callable that runs `function` inside an `InferenceMode`.
template <class Function>
auto smart_inference_mode(Function function) {
  return [function = std::move(function)](auto&&... arguments) -> decltype(auto) {
    const InferenceMode inference;
    return std::invoke(function, std::forward<decltype(arguments)>(arguments)...);
  };
}

}  // namespace wick
