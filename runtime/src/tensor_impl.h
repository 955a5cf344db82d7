#pragma once

#include <wick/storage.h>
#include <wick/tensor.h>

#include <memory>

namespace wick {

namespace autograd {

class Node;
struct GradientCell;

/// One output of a node: where a tensor's gradient goes.
struct Edge {
  std::shared_ptr<Node> node;
  std::uint32_t output = 0;
};

}  // namespace autograd

struct detail::TensorImpl {
  TensorImpl(std::shared_ptr<Storage> storage, const TensorSpec& spec, std::int64_t offset = 0)
      : storage(std::move(storage)), spec(spec), offset(offset) {}

  static TensorImpl& of(const Tensor& tensor) { return tensor.impl_ ? *tensor.impl_ : tensor.impl(); }

  /// A tensor over memory that `spec` and `offset` are known to fit.
  static Tensor make(std::shared_ptr<Storage> storage, const TensorSpec& spec, std::int64_t offset = 0) {
    Tensor tensor;
    tensor.impl_ = std::make_shared<TensorImpl>(std::move(storage), spec, offset);
    return tensor;
  }

  /// Whether nothing but this handle can see the tensor's memory, so that its holder may overwrite it.
  static bool is_exclusive(const Tensor& tensor);

  /// Whether this view's base has been overwritten with gradients recorded since the view's `history` was made.
  bool is_stale() const {
    return base.impl_ && base.impl_->rewrites != rewrites && !is_cut_off && base.impl_->storage == storage;
  }

  bool has_gradient() const { return requires_grad || is_stale(); }

  std::shared_ptr<Storage> storage;
  TensorSpec spec;
  std::int64_t offset;
  Tensor base;

  autograd::Edge history;
  std::shared_ptr<autograd::GradientCell> gradient;

  /// How often an in-place op has replaced the `history`; for a view, its base's count when its own was made.
  std::uint32_t rewrites = 0;
  bool requires_grad = false;

  /// A view that was taken without recording from a tensor that requires gradients.
  bool is_cut_off = false;
};

using detail::TensorImpl;

/// Uninitialised memory for a tensor.
std::shared_ptr<Storage> new_storage(std::int64_t bytes, Device device);

}  // namespace wick
