#pragma once

#include <wick/hook_handle.h>
#include <wick/layout.h>
#include <wick/scalar.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <limits>
#include <memory>
#include <span>
#include <vector>

namespace wick {

class Index;
class Operand;
class Storage;
class Tensor;

/// Sees a tensor's gradient during a backward pass, and returns its replacement or an undefined tensor.
using GradientHook = std::function<Tensor(const Tensor&)>;

struct BackwardOptions {
  /// Keeps the saved tensors, so that another pass can follow.
  bool retain_graph = false;

  /// Records the pass itself, so that the gradients can be differentiated. This retains the graph too.
  bool create_graph = false;
};

namespace detail {

struct TensorImpl;

/// Holds a storage open for raw writes.
class WICK_API RawWrite {
 public:
  RawWrite(const Tensor& tensor, DType dtype);
  ~RawWrite();
  RawWrite(const RawWrite&) = delete;
  RawWrite& operator=(const RawWrite&) = delete;

 protected:
  void* data_ = nullptr;
  std::size_t size_ = 0;

 private:
  std::shared_ptr<Storage> storage_;
};

}  // namespace detail

/// Mutable access to a tensor's elements. Write only while it lives: its end tells caches that the data changed.
template <class T>
class WriteGuard : detail::RawWrite {
 public:
  explicit WriteGuard(const Tensor& tensor) : RawWrite(tensor, dtype_of<T>()) {}

  T* data() const { return static_cast<T*>(data_); }
  std::size_t size() const { return size_; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](std::size_t i) const { return data()[i]; }
};

/// A cheap, shared handle to a strided array. Names, defaults, broadcasting and promotion follow PyTorch. As with a
/// pointer, `const` applies to the handle and not to the elements.
class WICK_API Tensor {
 public:
  /// An undefined tensor, as for an absent bias.
  Tensor() = default;

  /// Allocates uninitialised memory for `spec`.
  explicit Tensor(const TensorSpec& spec);

  /// Looks at `storage` from `offset` elements on; `base` is the tensor of which this is a view, if any.
  Tensor(std::shared_ptr<Storage> storage, const TensorSpec& spec, std::int64_t offset = 0, const Tensor& base = {});

  /// A tensor that claims `spec`'s device but has no data: ops on it give placeholders too.
  static Tensor placeholder(const TensorSpec& spec);

  bool defined() const { return impl_ != nullptr; }
  const TensorSpec& spec() const;
  DType dtype() const { return spec().dtype; }
  Device device() const { return spec().device; }
  const Shape& shape() const { return spec().shape; }
  const Shape& strides() const { return spec().strides; }
  std::int64_t dim() const { return static_cast<std::int64_t>(shape().size()); }
  std::int64_t numel() const { return spec().numel(); }
  std::int64_t size(std::int64_t dim) const;
  std::int64_t stride(std::int64_t dim) const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::contiguous) const;

  const std::shared_ptr<Storage>& storage() const;
  std::int64_t storage_offset() const;

  /// False on `meta` and for placeholders.
  bool has_data() const;

  /// The tensor whose storage this views; undefined if this is no view.
  const Tensor& base() const;

  /// Equal for two handles exactly when they are the same tensor.
  const void* identity() const { return impl_.get(); }

  /// Whether this is a trainable leaf, or was computed from one while gradients were recorded.
  bool requires_grad() const;

  /// Makes a leaf trainable, or freezes it.
  const Tensor& requires_grad_(bool value = true) const;

  /// Whether no recorded op made this tensor.
  bool is_leaf() const;

  /// The same memory without a history.
  Tensor detach() const;

  /// Adds this tensor's gradients to the `grad()` of the leaves that it depends on. Unless it has one element,
  /// `gradient` must weigh its elements.
  void backward(const BackwardOptions& options = {}) const;
  void backward(const Tensor& gradient, const BackwardOptions& options = {}) const;

  /// The sum of the gradients that backward passes have left on a leaf; undefined if there is none.
  Tensor grad() const;

  /// An undefined tensor removes the gradient.
  void set_grad(const Tensor& gradient) const;

  /// Has a tensor that is no leaf keep its `grad()` too.
  void retain_grad() const;

  HookHandle register_hook(GradientHook hook) const;

  /// Calls `hook` whenever a backward pass has added to this leaf's `grad()`.
  HookHandle register_post_accumulate_grad_hook(std::function<void()> hook) const;

  /// The elements of a contiguous CPU tensor of `T`; any other tensor is refused.
  template <class T>
  std::span<const T> data() const& {
    return {static_cast<const T*>(checked_data(dtype_of<T>())), static_cast<std::size_t>(numel())};
  }

  /// The span would outlive a temporary: name the tensor, or use `to_vector`.
  template <class T>
  std::span<const T> data() const&& = delete;

  /// Like `data`, for writing.
  template <class T>
  WriteGuard<T> mutable_data() const {
    return WriteGuard<T>(*this);
  }

  /// The address of the first element on its device, for readers that honour `strides()`.
  const void* strided_data() const;

  /// The elements in row-major order, from any device, layout and dtype.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor plain = to(Device::cpu(), dtype_of<T>(), MemoryFormat::contiguous);
    const std::span<const T> values = plain.data<T>();
    return {values.begin(), values.end()};
  }

  /// The only element.
  template <class T>
  T item() const {
    const Tensor plain = only_element().to(Device::cpu(), dtype_of<T>());
    return plain.data<T>()[0];
  }

  // Conversions return the tensor itself when there is nothing to change.
  Tensor to(DType dtype) const { return to(device(), dtype); }
  Tensor to(Device device) const { return to(device, dtype()); }
  Tensor to(Device device, DType dtype, MemoryFormat format = MemoryFormat::preserve) const;
  Tensor cpu() const { return to(Device::cpu()); }
  Tensor cuda(int index = 0) const { return to(Device::cuda(index)); }
  Tensor contiguous(MemoryFormat format = MemoryFormat::contiguous) const { return to(device(), dtype(), format); }
  Tensor clone(MemoryFormat format = MemoryFormat::preserve) const;

  /// The same elements under another shape, where one size may be -1. If the strides do not allow that, the result
  /// is a read-only copy.
  Tensor view(const Shape& shape) const;

  /// Like `view`, but a copy is writable.
  Tensor reshape(const Shape& shape) const;
  Tensor flatten(std::int64_t start_dim = 0, std::int64_t end_dim = -1) const;
  Tensor unflatten(std::int64_t dim, const Shape& sizes) const;
  Tensor squeeze() const;
  Tensor squeeze(std::int64_t dim) const;
  Tensor unsqueeze(std::int64_t dim) const;
  Tensor permute(const Shape& dims) const;
  Tensor transpose(std::int64_t dim0, std::int64_t dim1) const;
  Tensor t() const { return transpose(0, -1); }
  Tensor movedim(std::int64_t source, std::int64_t destination) const;
  Tensor expand(const Shape& shape) const;
  Tensor expand_as(const Tensor& other) const { return expand(other.shape()); }

  /// The elements at `(i, i + offset)` of two dimensions, which make way for a new last one.
  Tensor diagonal(std::int64_t offset = 0, std::int64_t dim1 = 0, std::int64_t dim2 = 1) const;

  /// Python's `[start:end:step]` along `dim`.
  Tensor slice(std::int64_t dim, std::int64_t start = 0, std::int64_t end = std::numeric_limits<std::int64_t>::max(),
               std::int64_t step = 1) const;

  /// `length` entries of `dim` from `start` on, all of which must exist.
  Tensor narrow(std::int64_t dim, std::int64_t start, std::int64_t length) const;

  /// Entry `index` of `dim`, without that dimension.
  Tensor select(std::int64_t dim, std::int64_t index) const;
  Tensor operator[](std::int64_t index) const { return select(0, index); }

  /// Python's `x[...]`, with the indices of <wick/ops/indexing.h>: a view, unless one of them is a tensor.
  Tensor index(std::initializer_list<Index> indices) const;

  /// A copy of the entries that a bool mask or integer indices select.
  Tensor operator[](const Tensor& indices) const;

  /// Python's `x[...] = values`, or with `accumulate` an addition that counts repeated indices each time.
  const Tensor& index_put_(std::initializer_list<Index> indices, const Operand& values, bool accumulate = false) const;

  /// Overwrites the elements with `source`, broadcast and converted.
  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(Scalar value) const;
  const Tensor& zero_() const { return fill_(0); }

  /// Makes every handle to this leaf refer to `source`'s memory, layout, dtype and device. Its gradient follows.
  void set_data(const Tensor& source) const;

 private:
  friend class TensorWeakRef;
  friend class detail::RawWrite;
  friend struct detail::TensorImpl;

  detail::TensorImpl& impl() const;
  const void* checked_data(DType expected) const;
  const Tensor& only_element() const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

/// The elements as PyTorch prints them, with the middle of a large tensor left out.
WICK_API std::string to_string(const Tensor& tensor);
WICK_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace wick
