#pragma once

#include <wick/distributed.h>
#include <wick/nn/wrapper.h>

namespace wick::nn {

struct DistributedOptions {
  std::shared_ptr<distributed::ProcessGroup> group = distributed::world();
  /// Gradients travel in buckets of about this size, each as soon as backward has filled it.
  std::int64_t bucket_bytes = 8 << 20;
  /// Whether buffers that have changed get rank 0's values at the end of each backward pass.
  bool broadcast_buffers = true;
};

/// One rank's copy of a model. All start with rank 0's state, and each backward pass through the wrapper's outputs
/// leaves the mean of the ranks' gradients. A parameter that some ranks did not use counts as zero there; one that none
/// used has no gradient. A call exchanges nothing itself, so ranks may validate on uneven shards.
class WICK_API DistributedDataParallel : public ModuleBase<DistributedDataParallel, Wrapper> {
  class Reducer;

 public:
  /// Within it, gradients add up on this rank alone, until the first pass outside averages the sums.
  class WICK_API NoSync {
   public:
    ~NoSync();
    NoSync(const NoSync&) = delete;
    NoSync& operator=(const NoSync&) = delete;

   private:
    friend class DistributedDataParallel;
    explicit NoSync(std::shared_ptr<Reducer> reducer);

    std::shared_ptr<Reducer> reducer_;
  };

  /// Every rank calls this, with a model that is already on its device.
  explicit DistributedDataParallel(std::shared_ptr<Module> module, const DistributedOptions& options = {});
  DistributedDataParallel(const DistributedDataParallel& other);
  DistributedDataParallel& operator=(const DistributedDataParallel&) = delete;

  TensorTree forward(const TensorTree& inputs);
  bool is_parallel() const override { return true; }
  [[nodiscard]] NoSync no_sync() { return NoSync(reducer_); }

 private:
  std::shared_ptr<Reducer> reducer_;
};

/// Has each batch norm in `model` train on the statistics of all ranks' samples, whatever their shares. Every rank must
/// then run the same norms in each training step.
WICK_API Module& convert_sync_batchnorm(Module& model,
                                        const std::shared_ptr<distributed::ProcessGroup>& group = distributed::world());

}  // namespace wick::nn
