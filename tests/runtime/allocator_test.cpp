#include <wick/allocator.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

/// Host memory, up to a capacity.
class Limited final : public Allocator {
 public:
  Limited(std::size_t capacity, std::size_t& held) : capacity_(capacity), held_(held) {}

  void* allocate(std::size_t bytes) override {
    if (held_ + bytes > capacity_) return nullptr;
    held_ += bytes;
    return host_->allocate(bytes);
  }

  void deallocate(void* block, std::size_t bytes) noexcept override {
    held_ -= bytes;
    host_->deallocate(block, bytes);
  }

  bool is_host_memory() const override { return true; }

 private:
  std::unique_ptr<Allocator> host_ = make_host_allocator();
  std::size_t capacity_;
  std::size_t& held_;
};

TEST_CASE("the allocator reuses blocks and counts them") {
  CachingAllocator allocator(make_host_allocator());
  void* const first = allocator.allocate(1024);
  CHECK(reinterpret_cast<std::uintptr_t>(first) % kAlignment == 0);
  allocator.deallocate(first, 1024);
  CHECK(allocator.stats().cached_bytes == 1024);
  CHECK(allocator.allocate(1000) == first);
  CHECK(allocator.stats().allocations == 2);
  CHECK(allocator.stats().cache_hits == 1);
  CHECK(allocator.stats().allocated_bytes == 1024);
  allocator.deallocate(first, 1000);
  CHECK(allocator.stats().peak_allocated_bytes == 1024);
  allocator.reset_peak();
  CHECK(allocator.stats().peak_allocated_bytes == 0);
  CHECK(allocator.allocate(0) == nullptr);
}

TEST_CASE("the cache stays within its bound, and a block wastes at most an eighth") {
  std::size_t held = 0;
  {
    CachingAllocator allocator(std::make_unique<Limited>(1U << 30U, held), 100'000);
    for (std::size_t bytes = 512; bytes < 300'000; bytes += bytes / 7) {
      void* const block = allocator.allocate(bytes);
      CHECK(allocator.stats().allocated_bytes <= bytes + bytes / 8);
      allocator.deallocate(block, bytes);
      CHECK(held == allocator.stats().cached_bytes);
      CHECK(held <= 100'000);
    }
  }
  CHECK(held == 0);
}

TEST_CASE("by default the allocator keeps a step of any size, and little more") {
  constexpr std::size_t step = CachingAllocator::kHeadroom * 3 / 2;
  std::size_t held = 0;
  CachingAllocator allocator(std::make_unique<Limited>(8 * step, held));
  for (int repeat = 0; repeat < 2; ++repeat) allocator.deallocate(allocator.allocate(step), step);
  CHECK(allocator.stats().cache_hits == 1);
  for (const std::size_t bytes : {step / 2, step / 3, step / 4}) {
    allocator.deallocate(allocator.allocate(bytes), bytes);
    CHECK(held <= step + CachingAllocator::kHeadroom);
  }
}

TEST_CASE("the allocator empties its cache before it gives up, and works afterwards") {
  std::size_t held = 0;
  CachingAllocator allocator(std::make_unique<Limited>(4096, held));
  allocator.deallocate(allocator.allocate(2048), 2048);
  allocator.deallocate(allocator.allocate(4096), 4096);
  CHECK_THROWS_AS(allocator.allocate(8192), OutOfMemory);
  allocator.deallocate(allocator.allocate(64), 64);
  CHECK(allocator.stats().allocated_bytes == 0);
}

TEST_CASE("a tensor's memory goes back with its last view") {
  const std::size_t before = allocator_of().stats().allocated_bytes;
  Tensor view = zeros({1024})[3];
  CHECK(allocator_of().stats().allocated_bytes == before + 4096);
  view = {};
  CHECK(allocator_of().stats().allocated_bytes == before);
}

}  // namespace
}  // namespace wick::test
