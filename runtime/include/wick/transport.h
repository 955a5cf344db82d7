#pragma once

#include <wick/storage.h>
#include <wick/tensor.h>

#include <functional>
#include <memory>

// What carries tensors between the processes of a job. MPI and NCCL implement it, and so can a host.
namespace wick::distributed {

enum class ReduceOp { sum, product, min, max };

/// Where a process stands in its job, and among the ranks of its host.
struct Place {
  int rank = 0;
  int world_size = 1;
  int local_rank = 0;
  int local_size = 1;
};

/// An exchange that every rank starts.
struct Collective {
  enum class Kind { all_reduce, broadcast, all_gather };

  Kind kind = Kind::all_reduce;
  /// Contiguous, not empty, and overwritten. To gather, it has a share for each rank, of which this rank's is filled.
  /// To reduce, it is not bool, nor of 16 bits on the CPU.
  Tensor data;
  ReduceOp op = ReduceOp::sum;
  int root = 0;
  /// All ranks start the background ones in the same order, and the others too, but may interleave the two differently.
  bool in_background = false;

  std::byte* address() const { return data.storage()->data() + data.storage_offset() * size_of(data.dtype()); }
  std::int64_t bytes() const { return data.numel() * size_of(data.dtype()); }
};

/// Returns once the caller's ops would see the result.
using Wait = std::function<void()>;

class WICK_API Transport {
 public:
  virtual ~Transport() = default;

  /// Keeps the data alive until the exchange is over, even if nobody waits for it.
  virtual Wait start(const Collective& collective) = 0;

  /// Lets the exchanges under way advance, without waiting.
  virtual void progress() {}

  /// The last call. A rank that has failed waits for nobody.
  virtual void leave(bool /*has_failed*/) noexcept {}
};

}  // namespace wick::distributed
