#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/storage.h>
#include <wick/tensor.h>

#include <algorithm>

#include "autograd/node.h"

namespace wick {
namespace {

/// A storage and a few bytes in one allocation: for a tensor this small, finding memory costs more than any op.
struct SmallStorage {
  static constexpr std::int64_t kCapacity = 128;

  explicit SmallStorage(std::int64_t bytes) : storage(Storage::Uninitialised{}, memory.data(), bytes) {}

  alignas(std::max_align_t) std::array<std::byte, kCapacity> memory;
  Storage storage;
};

}  // namespace

std::shared_ptr<Storage> new_storage(std::int64_t bytes, Device device) {
  if (bytes > SmallStorage::kCapacity || !device.is_cpu()) return std::make_shared<Storage>(bytes, device);
  auto small = std::make_shared<SmallStorage>(bytes);
  Storage* const storage = &small->storage;
  return {std::move(small), storage};
}

bool TensorImpl::is_exclusive(const Tensor& tensor) {
  const TensorImpl& impl = of(tensor);
  const bool is_view = impl.base.defined();
  return tensor.impl_.use_count() == 1 && (!is_view || impl.base.impl_.use_count() == 1) &&
         impl.storage.use_count() == (is_view ? 2 : 1) && !impl.requires_grad && !impl.spec.is_expanded() &&
         !impl.storage->is_read_only() && !impl.storage->is_volatile();
}

Tensor::Tensor(const TensorSpec& spec) : Tensor(new_storage(spec.extent_bytes(), spec.device), spec) {}

Tensor::Tensor(std::shared_ptr<Storage> storage, const TensorSpec& spec, std::int64_t offset, const Tensor& base) {
  const auto negative = [](std::int64_t value) { return value < 0; };
  check(spec.strides.size() == spec.shape.size() && std::none_of(spec.shape.begin(), spec.shape.end(), negative) &&
            std::none_of(spec.strides.begin(), spec.strides.end(), negative),
        "shape {} and strides {} do not describe a tensor", spec.shape, spec.strides);
  const std::int64_t extent = spec.extent_bytes();
  if (extent == 0) offset = 0;
  check(extent <= storage->bytes() && offset >= 0 && offset <= (storage->bytes() - extent) / size_of(spec.dtype),
        "a {} tensor of shape {} with strides {} at offset {} does not fit a storage of {} bytes", spec.dtype,
        spec.shape, spec.strides, offset, storage->bytes());
  check(spec.device == storage->device(), "a tensor on {} cannot use a storage on {}", spec.device, storage->device());
  impl_ = std::make_shared<TensorImpl>(std::move(storage), spec, offset);
  if (!base.defined()) return;
  impl_->base = base.base().defined() ? base.base() : base;
  impl_->rewrites = impl_->base.impl_->rewrites;
  impl_->is_cut_off = base.impl_->is_cut_off || base.requires_grad();  // until the view is recorded
}

Tensor Tensor::placeholder(const TensorSpec& spec) {
  return {std::make_shared<Storage>(Storage::Placeholder{}, spec.extent_bytes(), spec.device), spec};
}

TensorImpl& Tensor::impl() const {
  if (!defined()) fail("the tensor is undefined: it was default-constructed or moved from");
  return *impl_;
}

const TensorSpec& Tensor::spec() const { return impl().spec; }
const std::shared_ptr<Storage>& Tensor::storage() const { return impl().storage; }
std::int64_t Tensor::storage_offset() const { return impl().offset; }
bool Tensor::has_data() const { return storage()->has_data(); }
const Tensor& Tensor::base() const { return impl().base; }

std::int64_t Tensor::size(std::int64_t dim) const {
  check(!shape().empty(), "size: a scalar has no dimension {}", dim);
  return shape()[wrap_dim("size", dim, shape().size())];
}

std::int64_t Tensor::stride(std::int64_t dim) const {
  check(!shape().empty(), "stride: a scalar has no dimension {}", dim);
  return strides()[wrap_dim("stride", dim, shape().size())];
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format != MemoryFormat::channels_last) return spec().is_contiguous();
  return dim() == 4 && spec().same_layout(spec().packed(format));
}

void Tensor::set_data(const Tensor& source) const {
  check(is_leaf(), "set_data: the tensor was computed with gradients recorded; detach() it first");
  check(!requires_grad() || is_floating_point(source.dtype()), "set_data: a trainable tensor cannot become {}",
        source.dtype());
  Mode::announce_access(*this, Mode::Access::write);
  Tensor gradient = grad();
  if (gradient.defined()) {
    const bool fits = gradient.shape() == source.shape() && gradient.has_data();
    gradient = fits ? gradient.detach().to(source.device(), source.dtype()) : Tensor();
  }
  // A plan that read the old contents must not take them for current.
  storage()->mark_written();
  impl_->storage = source.storage();
  impl_->spec = source.spec();
  impl_->offset = source.storage_offset();
  impl_->base = {};
  if (impl_->history.node) impl_->history.node->outputs[0].spec = source.spec();
  if (impl_->gradient) set_grad(gradient);
}

const void* Tensor::strided_data() const {
  Mode::announce_access(*this, Mode::Access::read);
  if (!has_data()) {
    throw MissingData(fmt::format("a tensor of shape {} has no data to read: it is {}", shape(),
                                  device().is_meta() ? "on the meta device" : "a placeholder"));
  }
  return storage()->data() + storage_offset() * size_of(dtype());
}

const void* Tensor::checked_data(DType expected) const {
  const void* first = strided_data();
  check(device().is_cpu(), "data: the tensor is on {}; call cpu() first", device());
  check(dtype() == expected, "data: the tensor holds {}, not {}; convert it with to()", dtype(), expected);
  check(is_contiguous(), "data: the tensor of shape {} has strides {} and is not contiguous; call contiguous() first",
        shape(), strides());
  return first;
}

const Tensor& Tensor::only_element() const {
  check(numel() == 1, "item: the tensor has shape {}, not a single element", shape());
  return *this;
}

detail::RawWrite::RawWrite(const Tensor& tensor, DType dtype)
    : size_(static_cast<std::size_t>(tensor.numel())), storage_(tensor.storage()) {
  check(!storage_->is_read_only(), "mutable_data: the tensor is a read-only copy made by view(); clone() it first");
  Mode::announce_access(tensor, Mode::Access::write);
  data_ = const_cast<void*>(tensor.checked_data(dtype));
  storage_->begin_raw_write();
}

detail::RawWrite::~RawWrite() { storage_->end_raw_write(); }

}  // namespace wick
