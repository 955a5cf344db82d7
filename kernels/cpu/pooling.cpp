#include <wick/ops/pooling.h>

#include <limits>

#include "kernels.h"
#include "loops.h"
#include "matrix_view.h"
#include "staging.h"
#include "window_runs.h"

namespace wick::cpu {
namespace {

template <class T>
class PoolKernel final : public Kernel {
 public:
  PoolKernel(const KernelRequest& request, bool averages)
      : loop_(averages ? window_loops<T>().avg_pool : window_loops<T>().max_pool),
        averages_(averages),
        counts_padding_(request.attributes_as<PoolAttributes>().count_include_pad),
        grid_(request.inputs[0].spec(), request.outputs[0].shape(), request.attributes_as<PoolAttributes>().window),
        channels_(request.outputs[0].size(1)),
        runs_(grid_, channels_, request.threads, workspace_),
        divisors_(workspace_.add<T>(runs_.longest(), runs_.threads())) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    runs_.for_each(
        context.workspace, inputs[0], averages_ ? 0 : -std::numeric_limits<T>::infinity(),
        [&](const Taps<T>& taps, std::int64_t first, std::int64_t windows, int worker) {
          T* const divisors = divisors_.in(context.workspace, worker);
          for (std::int64_t i = 0; averages_ && i < windows; ++i) divisors[i] = divisor(first + i);
          loop_({taps, divisors, {static_cast<T*>(outputs[0]) + first * channels_, channels_, windows, channels_}, {}});
        });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }

 private:
  /// The pixels that a window averages. What `ceil_mode` lets it reach beyond the padding never counts.
  T divisor(std::int64_t index) const {
    const auto covered = [&](std::int64_t position, std::int64_t Size2::*axis) {
      const Window& window = grid_.window;
      const std::int64_t margin = counts_padding_ ? window.padding.*axis : 0;
      const std::int64_t start = position * window.stride.*axis - window.padding.*axis;
      return std::min(start + window.kernel.*axis, grid_.input.*axis + margin) - std::max(start, -margin);
    };
    return static_cast<T>(covered(index / grid_.output.w % grid_.output.h, &Size2::h) *
                          covered(index % grid_.output.w, &Size2::w));
  }

  void (*loop_)(const ChannelwiseBlock<T>&);
  bool averages_;
  bool counts_padding_;
  WindowGrid grid_;
  std::int64_t channels_;
  WorkspaceLayout workspace_;
  WindowRuns<T> runs_;
  Scratch<T> divisors_;
};

std::unique_ptr<Kernel> prepare_pool(const KernelRequest& request, bool averages) {
  const TensorSpec& input = request.inputs[0].spec();
  const DType dtype = compute_dtype(input.dtype);
  Staging staging(request);
  if (!has_contiguous_channels(input, dtype)) staging.inputs[0] = dense_matrix(input.shape, 1, dtype);
  staging.output = dense_matrix(request.outputs[0].shape(), 1, dtype);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    return make_floating_kernel<PoolKernel>(dtype, staged, averages);
  });
}

}  // namespace

void add_pooling_kernels(Backend& backend) {
  backend.set_kernel("max_pool2d", {[](const KernelRequest& request) { return prepare_pool(request, false); }});
  backend.set_kernel("avg_pool2d", {[](const KernelRequest& request) { return prepare_pool(request, true); }});
}

}  // namespace wick::cpu
