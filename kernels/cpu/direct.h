#pragma once

#include "epilogue.h"
#include "lookahead.h"
#include "packed_weights.h"
#include "result_writer.h"

namespace wick::cpu {

/// Runs a product as a GEMM over a `WindowTable`. A task is one block of rows against one panel of weights; the block
/// stays in L2 while the panels stream past it, each fetched during the work on the one before.
template <class T>
class DirectKernel : public Kernel {
 public:
  /// `reading` describes the same sums as `product`, but may join a kernel row's taps into one longer one. The
  /// images hold `T`, or bf16 if `images` says so.
  DirectKernel(const KernelRequest& request, const Product& product, const Product& reading, DType images);

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override;

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return epilogue_.can_overwrite(input); }
  std::string algorithm() const override { return gemm_ == loops_.gemm ? "direct" : "direct bf16"; }

 protected:
  /// The images, or a part of them that lacks their first bytes.
  struct Images {
    const void* data;
    std::int64_t skipped_bytes = 0;
  };

  /// What a worker reads for `count` rows from `first` on.
  virtual Images images_under(std::byte* /*workspace*/, Inputs inputs, int /*worker*/, std::int64_t /*first*/,
                              std::int64_t /*count*/) const {
    return {inputs[kActivationInput]};
  }

  /// Whether `images_under` gives the input itself.
  virtual bool reads_in_place() const { return true; }

  int threads() const { return threads_; }
  /// No block has more rows.
  std::int64_t capacity() const { return capacity_; }

  WorkspaceLayout workspace_;

 private:
  /// Sums one task's rows over all taps and channels, a cache-sized chunk of weights at a time.
  void accumulate(const GemmBlock<T>& whole, T* partial, const Lookahead& ahead) const;

  const WindowLoops<T>& loops_;
  GemmLoop<T> gemm_;
  Product product_;
  Panels panels_;
  Epilogue<T> epilogue_;
  ResultWriter<T> writer_;
  PackedWeights<T> weights_;
  int threads_;
  std::int64_t blocks_ = 1;
  std::int64_t capacity_ = 0;
  std::int64_t chunk_taps_ = 1;
  std::int64_t chunk_depth_ = 1;
  WindowTable<T> table_;
  Scratch<T> partial_;
  Scratch<std::int64_t> tabled_block_;
};

}  // namespace wick::cpu
