#pragma once

#include <wick/transport.h>

#include <chrono>
#include <memory>

/// Several processes that work together, each of them a rank.
namespace wick::distributed {

/// Ranks that exchange tensors. Each makes the same calls in the same order, from one thread at a time, with the same
/// shapes and dtypes. CUDA tensors go by NCCL, ordered on the current stream; all others by the transport, through the
/// CPU's memory. No gradients are recorded.
class WICK_API ProcessGroup {
 public:
  /// This process alone.
  ProcessGroup();
  ProcessGroup(std::unique_ptr<Transport> transport, const Place& place);
  ~ProcessGroup();
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;

  int rank() const { return place_.rank; }
  int world_size() const { return place_.world_size; }
  int local_rank() const { return place_.local_rank; }
  int local_size() const { return place_.local_size; }

  // These overwrite `x` and return it.
  Tensor all_reduce(const Tensor& x, ReduceOp op = ReduceOp::sum);
  Tensor broadcast(const Tensor& x, int root = 0);

  /// Every rank's `x`, stacked by rank.
  Tensor all_gather(const Tensor& x);
  void barrier();

  /// `all_reduce` in the background: leave `x` alone until the result has been called. On the CPU it advances within
  /// the group's calls, of which `progress` is the cheapest.
  [[nodiscard]] Wait start_all_reduce(const Tensor& x, ReduceOp op = ReduceOp::sum);
  void progress();

 private:
  friend class Job;

  Wait start(Collective collective);
  const std::shared_ptr<Transport>& transport_for(Device device);
  void leave(bool has_failed) noexcept;

  Place place_;
  bool has_left_ = false;
  int exceptions_at_start_;
  std::shared_ptr<Transport> transport_;
  std::shared_ptr<Transport> gpu_transport_;
  Device gpu_;
};

struct JobOptions {
  /// How long an exchange on the CPU waits for the other ranks before it throws.
  std::chrono::duration<double> timeout = std::chrono::minutes(30);
  /// Whether to divide a host's cores among its ranks: this calls `set_num_threads`, and lifts the binding that
  /// `mpirun` applies unasked.
  bool shares_cores = true;
};

/// While it lives, `world()` is the ranks that `mpirun` or `srun` has started. Without those it changes nothing, and
/// needs no MPI. Its end waits for the other ranks, unless an exception is under way; ranks that wait for this one
/// then throw.
class WICK_API Job {
 public:
  explicit Job(const JobOptions& options = {});
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

 private:
  std::shared_ptr<ProcessGroup> group_;
};

/// `Job` under PyTorch's name: `const auto job = wick::distributed::init_process_group();`.
[[nodiscard]] inline Job init_process_group(const JobOptions& options = {}) { return Job(options); }

/// The job's ranks, or this process alone.
WICK_API std::shared_ptr<ProcessGroup> world();
inline int get_rank() { return world()->rank(); }
inline int get_world_size() { return world()->world_size(); }
inline int get_local_rank() { return world()->local_rank(); }

/// A scope that each host's first rank runs before the others do. If it throws there, the others throw on entry.
class WICK_API ZeroFirst {
 public:
  explicit ZeroFirst(std::shared_ptr<ProcessGroup> group = world());
  ~ZeroFirst();
  ZeroFirst(const ZeroFirst&) = delete;
  ZeroFirst& operator=(const ZeroFirst&) = delete;

 private:
  std::shared_ptr<ProcessGroup> group_;
  int exceptions_at_start_;
};

}  // namespace wick::distributed

namespace wick {

/// `const auto first = wick::torch_distributed_zero_first();`, as before a download.
[[nodiscard]] inline distributed::ZeroFirst torch_distributed_zero_first() { return distributed::ZeroFirst(); }

}  // namespace wick
