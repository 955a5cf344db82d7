#pragma once

#include <wick/allocator.h>
#include <wick/internal/arithmetic.h>

#include <cstddef>

namespace wick::cpu {

/// An array at a fixed place in a kernel's workspace, possibly one for each worker.
template <class T>
struct Scratch {
  std::int64_t offset = 0;
  std::int64_t worker_bytes = 0;

  T* in(std::byte* workspace, int worker = 0) const {
    return reinterpret_cast<T*>(workspace + offset + worker * worker_bytes);
  }
};

/// Lays out a kernel's workspace while it is prepared.
class WorkspaceLayout {
 public:
  template <class T>
  Scratch<T> add(std::int64_t count, int workers = 1) {
    constexpr std::int64_t size = sizeof(T);  // NOLINT(bugprone-sizeof-expression): tables hold pointers
    const Scratch<T> scratch{bytes_, round_up(count * size, kAlignment)};
    bytes_ += scratch.worker_bytes * workers;
    return scratch;
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  std::int64_t bytes_ = 0;
};

}  // namespace wick::cpu
