#include <wick/allocator.h>
#include <wick/internal/check.h>
#include <wick/internal/mutex.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <utility>
#include <vector>

namespace wick {
namespace {

/// Sizes are rounded up to one of eight classes per power of two, which wastes at most an eighth.
constexpr int kClassBits = 3;
constexpr std::size_t kLargestRequest = std::size_t{1} << 60;

struct SizeClass {
  std::size_t index;
  std::size_t bytes;
};

constexpr SizeClass size_class(std::size_t bytes) {
  const std::size_t last_unit = (bytes - 1) / kAlignment;
  const int shift = std::max(static_cast<int>(std::bit_width(last_unit)) - kClassBits - 1, 0);
  const std::size_t steps = last_unit >> shift;
  return {(static_cast<std::size_t>(shift) << kClassBits) + steps, ((steps + 1) << shift) * kAlignment};
}

}  // namespace

struct CachingAllocator::State {
  /// Free blocks of one class. Whole bins age, which keeps the common path to a push or a pop.
  struct Bin {
    std::vector<void*> blocks;
    std::size_t block_bytes = 0;
    std::uint64_t last_used = 0;
  };

  std::unique_ptr<Allocator> source;
  bool host_memory = false;
  bool caches = true;
  std::optional<std::size_t> cache_limit;
  std::size_t high_water = 0;
  mutable Mutex mutex;
  std::array<Bin, size_class(kLargestRequest).index + 1> bins;
  MemoryStats stats;

  /// Lets AddressSanitizer see overruns and stale pointers inside cached and rounded-up blocks.
  void set_usable(void* block, std::size_t usable, std::size_t total) const {
    if (!host_memory) return;
    ASAN_POISON_MEMORY_REGION(block, total);
    ASAN_UNPOISON_MEMORY_REGION(block, usable);
  }

  void release(void* block, std::size_t bytes) const {
    set_usable(block, bytes, bytes);
    source->deallocate(block, bytes);
  }

  /// Moves the latest block that the caller may have to the end of its bin.
  bool find_usable(std::vector<void*>& blocks) const {
    if (host_memory) return !blocks.empty();
    const auto found = std::find_if(blocks.rbegin(), blocks.rend(), [&](void* block) { return source->claim(block); });
    if (found != blocks.rend()) std::swap(*found, blocks.back());
    return found != blocks.rend();
  }

  SizeClass class_of(std::size_t bytes) const {
    const SizeClass size = size_class(bytes);
    return {size.index, caches ? size.bytes : bytes};
  }

  std::size_t room() const { return cache_limit.value_or(kHeadroom + high_water - stats.allocated_bytes); }

  void trim(std::size_t target) {
    while (stats.cached_bytes > target) {
      Bin& oldest = *std::min_element(bins.begin(), bins.end(), [](const Bin& a, const Bin& b) {
        return std::pair(a.blocks.empty(), a.last_used) < std::pair(b.blocks.empty(), b.last_used);
      });
      while (!oldest.blocks.empty() && stats.cached_bytes > target) {
        release(oldest.blocks.back(), oldest.block_bytes);
        oldest.blocks.pop_back();
        stats.cached_bytes -= oldest.block_bytes;
      }
    }
  }
};

CachingAllocator::CachingAllocator(std::unique_ptr<Allocator> source, std::optional<std::size_t> cache_limit)
    : state_(std::make_unique<State>()) {
  state_->host_memory = source->is_host_memory();
  state_->caches = source->caching() != Allocator::Caching::none;
  state_->cache_limit = !cache_limit && source->caching() == Allocator::Caching::unbounded ? SIZE_MAX : cache_limit;
  state_->source = std::move(source);
}

CachingAllocator::~CachingAllocator() { empty_cache(); }

void* CachingAllocator::allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  State& state = *state_;
  MemoryStats& stats = state.stats;
  const SizeClass size = state.class_of(std::min(bytes, kLargestRequest));
  const std::lock_guard lock(state.mutex);
  State::Bin& bin = state.bins[size.index];
  void* block = nullptr;
  if (state.find_usable(bin.blocks)) {
    block = bin.blocks.back();
    bin.blocks.pop_back();
    stats.cached_bytes -= size.bytes;
    ++stats.cache_hits;
  } else if (bytes <= kLargestRequest) {
    block = state.source->allocate(size.bytes);
    if (block == nullptr) {
      state.trim(0);
      block = state.source->allocate(size.bytes);
    }
  }
  if (block == nullptr) {
    throw OutOfMemory(fmt::format("out of memory: asked for {} bytes with {} in use; try a smaller batch or input",
                                  bytes, stats.allocated_bytes));
  }
  ++stats.allocations;
  stats.allocated_bytes += size.bytes;
  stats.peak_allocated_bytes = std::max(stats.peak_allocated_bytes, stats.allocated_bytes);
  state.high_water = std::max(state.high_water, stats.allocated_bytes);
  state.trim(state.room());
  state.set_usable(block, bytes, size.bytes);
  return block;
}

void CachingAllocator::deallocate(void* block, std::size_t bytes) noexcept {
  if (block == nullptr) return;
  State& state = *state_;
  const SizeClass size = state.class_of(bytes);
  const std::lock_guard lock(state.mutex);
  state.stats.allocated_bytes -= size.bytes;
  if (!state.caches || size.bytes > state.room()) return state.release(block, size.bytes);
  state.trim(state.room() - size.bytes);
  State::Bin& bin = state.bins[size.index];
  try {
    bin.blocks.push_back(block);
  } catch (const std::bad_alloc&) {
    return state.release(block, size.bytes);
  }
  bin.block_bytes = size.bytes;
  bin.last_used = state.stats.allocations;
  state.stats.cached_bytes += size.bytes;
  state.set_usable(block, 0, size.bytes);
}

void CachingAllocator::set_source(std::unique_ptr<Allocator> source) {
  const std::lock_guard lock(state_->mutex);
  check(source != nullptr && source->is_host_memory() == state_->host_memory,
        "set_source: the allocator is null, or has another kind of memory");
  check(state_->stats.allocated_bytes == 0,
        "the allocator cannot be replaced while tensors hold {} bytes; set it first", state_->stats.allocated_bytes);
  state_->trim(0);
  state_->caches = source->caching() != Allocator::Caching::none;
  state_->source.swap(source);
}

void CachingAllocator::set_cache_limit(std::size_t bytes) {
  const std::lock_guard lock(state_->mutex);
  state_->cache_limit = bytes;
  state_->trim(bytes);
}

void CachingAllocator::empty_cache() {
  const std::lock_guard lock(state_->mutex);
  state_->trim(0);
  state_->source->trim();
  state_->high_water = state_->stats.allocated_bytes;
}

MemoryStats CachingAllocator::stats() const {
  const std::lock_guard lock(state_->mutex);
  return state_->stats;
}

std::size_t CachingAllocator::reset_peak(std::size_t at_least) {
  const std::lock_guard lock(state_->mutex);
  return std::exchange(state_->stats.peak_allocated_bytes, std::max(state_->stats.allocated_bytes, at_least));
}

}  // namespace wick
