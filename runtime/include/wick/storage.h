#pragma once

#include <wick/device.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

namespace wick {

class CachingAllocator;

/// The bytes behind one or more tensors. Its id and version together name its contents for ever, which is what
/// packed weights and compiled plans are keyed on.
class WICK_API Storage {
 public:
  /// Who may change memory that Wick did not allocate.
  enum class Sharing { exclusive, shared_with_outside };

  struct Placeholder {};
  struct Uninitialised {};

  /// Allocates uninitialised memory; on `meta`, none.
  Storage(std::int64_t bytes, Device device);

  /// Stands in for `bytes` on `device` without having any, so that ops on it only work out shapes.
  Storage(Placeholder, std::int64_t bytes, Device device);

  /// Wraps existing memory, which `owner` keeps alive.
  Storage(void* data, std::int64_t bytes, Device device, std::shared_ptr<void> owner, Sharing sharing);

  /// Wraps CPU memory that has no contents yet and outlives the storage.
  Storage(Uninitialised, std::byte* data, std::int64_t bytes);

  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  std::byte* data() const { return data_; }
  std::int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  bool has_data() const { return has_data_; }

  /// Never reused; a later storage has a larger one.
  std::uint64_t id() const { return id_; }

  /// 0 until the first write; every writer raises it.
  std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void mark_written() { version_.fetch_add(1, std::memory_order_relaxed); }

  /// Bracket raw access, during which the contents may change without the version.
  void begin_raw_write();
  void end_raw_write();

  /// Whether the contents may change without the version, so that nothing made from them can be kept.
  bool is_volatile() const { return unseen_writers_.load(std::memory_order_relaxed) > 0; }

  /// Marks a copy that stands in for a view: a write to it would be lost, so it is refused.
  void make_read_only() { read_only_ = true; }
  bool is_read_only() const { return read_only_; }

  /// Returns what `make` built under `key` from the current contents, such as packed weights, building it once.
  std::shared_ptr<Storage> derived(std::span<const std::int64_t> key,
                                   const std::function<std::shared_ptr<Storage>()>& make);

  /// Frees what was built from contents that have since changed.
  void drop_outdated_derived();

  /// Frees what was built and is not in use.
  void drop_unused_derived();

 private:
  struct DerivedCache;

  std::byte* data_ = nullptr;
  std::int64_t bytes_;
  std::uint64_t id_;
  std::atomic<std::uint64_t> version_{0};
  std::atomic<int> unseen_writers_{0};
  Device device_;
  bool has_data_ = false;
  bool read_only_ = false;
  CachingAllocator* allocator_ = nullptr;
  std::shared_ptr<void> owner_;
  std::atomic<DerivedCache*> derived_{nullptr};
};

}  // namespace wick
