#pragma once

#include <wick/layout.h>
#include <wick/scalar.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

namespace wick {

class Storage;
class Tensor;

namespace detail {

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

  /// Whether this, or the tensor that it views, is a trainable parameter.
  bool requires_grad() const;
  const Tensor& requires_grad_(bool value = true) const;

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
  Tensor contiguous(MemoryFormat format = MemoryFormat::contiguous) const { return to(device(), dtype(), format); }
  Tensor clone(MemoryFormat format = MemoryFormat::preserve) const;

  /// The same elements under another shape, where one size may be -1. If the strides do not allow that, the result
  /// is a read-only copy.
  Tensor view(const Shape& shape) const;

  /// Like `view`, but a copy is writable.
  Tensor reshape(const Shape& shape) const;
  Tensor flatten(std::int64_t start_dim = 0, std::int64_t end_dim = -1) const;
  Tensor squeeze(std::int64_t dim) const;
  Tensor unsqueeze(std::int64_t dim) const;
  Tensor permute(const Shape& dims) const;
  Tensor transpose(std::int64_t dim0, std::int64_t dim1) const;
  Tensor expand(const Shape& shape) const;

  /// Python's `[start:end:step]` along `dim`.
  Tensor slice(std::int64_t dim, std::int64_t start = 0, std::int64_t end = std::numeric_limits<std::int64_t>::max(),
               std::int64_t step = 1) const;

  /// Entry `index` of `dim`, without that dimension.
  Tensor select(std::int64_t dim, std::int64_t index) const;
  Tensor operator[](std::int64_t index) const { return select(0, index); }

  /// Overwrites the elements with `source`, broadcast and converted.
  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(Scalar value) const;
  const Tensor& zero_() const { return fill_(0); }

  /// Makes every handle to this tensor refer to `source`'s memory, layout, dtype and device.
  void set_data(const Tensor& source) const;

 private:
  friend class detail::RawWrite;
  struct Impl;

  Impl& impl() const;
  const void* checked_data(DType expected) const;
  const Tensor& only_element() const;

  std::shared_ptr<Impl> impl_;
};

}  // namespace wick
