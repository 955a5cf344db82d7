#pragma once

#include <wick/device.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace wick {

/// Alignment of every block from an `Allocator`.
inline constexpr std::size_t kAlignment = 64;

/// A source of raw device memory.
class WICK_API Allocator {
 public:
  virtual ~Allocator() = default;

  /// Returns `bytes` (never 0) aligned to `kAlignment`, or null if there is no room.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void deallocate(void* block, std::size_t bytes) noexcept = 0;

  /// Returns to the system what `deallocate` has left with the source itself.
  virtual void trim() noexcept {}

  /// Whether the CPU can read and write the memory.
  virtual bool is_host_memory() const = 0;

  /// What becomes of freed blocks. Under `none` they are not rounded up either, so a checker sees every overrun.
  enum class Caching { none, bounded, unbounded };
  virtual Caching caching() const { return Caching::bounded; }

  /// Whether the caller may have a freed block that is not host memory. Work on another queue may still be using it.
  virtual bool claim(void* /*block*/) { return true; }
};

/// The system's memory, on huge pages for large blocks.
WICK_API std::unique_ptr<Allocator> make_host_allocator();

struct MemoryStats {
  std::size_t allocated_bytes = 0;       ///< in use now
  std::size_t peak_allocated_bytes = 0;  ///< since the last `reset_peak`
  std::size_t cached_bytes = 0;          ///< free, but kept for reuse
  std::uint64_t allocations = 0;         ///< requests served
  std::uint64_t cache_hits = 0;          ///< those served from the cache
};

/// Keeps freed blocks for reuse, up to a bound beyond which the longest unused go back. Thread-safe.
class WICK_API CachingAllocator {
 public:
  /// Without a limit on the cache, all memory held stays within this much of the most that was ever in use. Each
  /// training step then finds the blocks of the one before, however large.
  static constexpr std::size_t kHeadroom = std::size_t{512} << 20;

  explicit CachingAllocator(std::unique_ptr<Allocator> source, std::optional<std::size_t> cache_limit = {});
  ~CachingAllocator();

  /// Throws `OutOfMemory` if the source has no room even after the cache is emptied. Zero bytes give null.
  void* allocate(std::size_t bytes);
  void deallocate(void* block, std::size_t bytes) noexcept;

  /// Takes its memory from `source` from now on. Refused while any block is in use.
  void set_source(std::unique_ptr<Allocator> source);
  void set_cache_limit(std::size_t bytes);

  /// Also forgets the most that was in use.
  void empty_cache();
  MemoryStats stats() const;

  /// Starts the peak anew from what is in use, or from `at_least` if that is more. Returns the peak until now.
  std::size_t reset_peak(std::size_t at_least = 0);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The allocator behind the tensors of `device`.
WICK_API CachingAllocator& allocator_of(Device device = Device::cpu());

}  // namespace wick
