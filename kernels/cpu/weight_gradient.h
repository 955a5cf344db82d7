#pragma once

#include "loops.h"
#include "product.h"

namespace wick::cpu {

/// The gradient of a product's weights sums over all of its windows. A task takes a block of the weights and a share
/// of the windows; the shares, whose number depends on the shapes alone, are then added up in order.
template <class T>
class WeightGradientKernel : public Kernel {
 public:
  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override;
  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }

 protected:
  /// A block of one group's weights, with all their taps.
  struct Block {
    std::int64_t group;
    std::int64_t first_out;
    std::int64_t outs;
    std::int64_t first_in;
    std::int64_t ins;
  };

  struct Task {
    std::byte* workspace;
    int worker;
    const void* images;
    const void* grads;
    Block block;
    T* sums;
  };

  /// How an algorithm cuts up the work.
  struct Cuts {
    std::int64_t outs = 1;
    std::int64_t ins = 1;
    std::int64_t windows = 0;  ///< or tiles, in all
    std::int64_t chunk = 1;    ///< of those, at a time
    std::int64_t sums = 0;     ///< for one block
  };

  /// `product` has the gradient's layout for its weights, and may have been trimmed from the whole `kernel`.
  WeightGradientKernel(const KernelRequest& request, const Product& product, Size2 kernel);

  /// For the end of a subclass's constructor.
  void set_cuts(const Cuts& cuts);

  /// Prepares shared scratch memory, and returns the images to read.
  virtual const void* start_run(const KernelContext& context, const void* images) const = 0;

  /// Adds the windows from `first` on to the task's sums, or starts them with those.
  virtual void accumulate(const Task& task, std::int64_t first, std::int64_t count, bool starts) const = 0;

  /// The finished gradient of one of the block's output channels, as [tap][the block's input channels].
  virtual const T* taps_of(const Task& task, std::int64_t out) const = 0;

  const WindowLoops<T>& loops_ = window_loops<T>();
  Product product_;
  int threads_;
  WorkspaceLayout workspace_;

 private:
  Block block_at(std::int64_t index) const;
  void store(const Task& task, void* output) const;

  Size2 kernel_;
  Cuts cuts_;
  std::int64_t blocks_ = 1;
  std::int64_t shares_ = 1;
  CopyLoop narrow_;
  std::int64_t element_bytes_;
  void (*sum_columns_)(const ReductionBlock<T>&) =
      element_loops<T>().reduce_each_column[static_cast<int>(Reduction::sum)];
  Scratch<T> sums_;
  Scratch<T> whole_kernel_;
};

/// What the algorithms are prepared from.
struct WeightGradientJob {
  const KernelRequest& request;
  Product product;
  Size2 kernel;

  /// The output's gradient, as windows of one pixel.
  WindowGrid grads;
};

/// For images and gradients of f32 or bf16, by F(m, 3).
std::unique_ptr<Kernel> prepare_winograd_weight_gradient(const WeightGradientJob& job, std::int64_t m);

/// For few input channels, in any layout and dtype.
std::unique_ptr<Kernel> prepare_thin_weight_gradient(const WeightGradientJob& job);

/// With `is_thin`, the images may have any layout and dtype.
std::unique_ptr<Kernel> prepare_direct_weight_gradient(const WeightGradientJob& job, bool is_thin);
std::unique_ptr<Kernel> prepare_depthwise_weight_gradient(const WeightGradientJob& job);

}  // namespace wick::cpu
