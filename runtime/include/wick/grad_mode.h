#pragma once

#include <wick/export.h>

namespace wick {

/// False inside `NoGrad` and `InferenceMode` on this thread.
WICK_API bool is_grad_enabled();

/// A scope that wants no gradients. Only inside one may an op overwrite a trainable parameter.
class WICK_API NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_enabled_;
};

/// The scope in which to run a model for its results alone.
class WICK_API InferenceMode : NoGrad {};

}  // namespace wick
