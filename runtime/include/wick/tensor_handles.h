#pragma once

#include <wick/tensor.h>

namespace wick {

/// Exchanges all of two tensors under every handle to them: memory, layout, dtype, device, gradient and hooks. Each
/// must be a leaf or have no history, and no recorded op or view may lead back to it. For a backward pass that saved
/// one, the swap is an overwrite.
WICK_API void swap_tensors(const Tensor& a, const Tensor& b);

/// Refers to a tensor without keeping it alive.
class WICK_API TensorWeakRef {
 public:
  TensorWeakRef() = default;
  explicit TensorWeakRef(const Tensor& tensor) : impl_(tensor.impl_) {}

  /// Undefined once the last handle to the tensor, and its last view, are gone.
  Tensor operator()() const;

 private:
  std::weak_ptr<detail::TensorImpl> impl_;
};

}  // namespace wick
