// Replaces the global allocation functions for the whole process, the library included.
#include <atomic>
#include <cstdlib>
#include <new>

#include "testing.h"

namespace {
std::atomic<std::uint64_t> allocations{0};
}

std::uint64_t wick::test::heap_allocations() { return allocations; }

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(std::size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
