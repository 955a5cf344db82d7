#include "epilogue.h"
#include "packed_weights.h"
#include "result_writer.h"
#include "window_runs.h"

namespace wick::cpu {
namespace {

/// The weights as those of one group with a single input channel, which packs them to [tap][channel].
Product as_one_group(Product product) {
  product.out_channels = std::exchange(product.groups, 1);
  product.weights.out = product.weights.group;
  return product;
}

/// Whether one of the `SlidingLoops` fits, and would not mostly compute beyond the end of the lines.
bool slides(const WindowGrid& grid) {
  const Window& window = grid.window;
  return (window.kernel.w == 3 || window.kernel.w == 5 || window.kernel.w == 7) && window.stride.w <= 2 &&
         window.dilation.w == 1 && 2 * grid.output.w >= kSlidingWindows;
}

/// What a sliding loop reads: a window one pixel wide for each column under a line of results.
WindowGrid columns_of(WindowGrid grid) {
  grid.output.w = (round_up(grid.output.w, kSlidingWindows) - 1) * grid.window.stride.w + grid.window.kernel.w;
  grid.window.kernel.w = grid.window.stride.w = 1;
  return grid;
}

template <class T, class Source>
class DepthwiseKernel final : public Kernel {
 public:
  using Loop = ChannelwiseLoop<T, Source>;

  /// A sliding loop takes one line at a time.
  DepthwiseKernel(const KernelRequest& request, const Product& product, Loop loop, bool is_sliding)
      : loop_(loop),
        channels_(product.groups),
        entries_per_line_(is_sliding ? columns_of(product.grid).output.w : 1),
        results_per_line_(is_sliding ? product.grid.output.w : 1),
        epilogue_(request, product.column_dim),
        writer_(request, product, epilogue_),
        weights_(request, as_one_group(product), Panels(channels_, window_loops<T>().lanes, channels_)),
        runs_(is_sliding ? columns_of(product.grid) : product.grid, channels_, request.threads, workspace_,
              entries_per_line_) {
    weights_.reserve(workspace_, 1, false);
    if (writer_.needs_scratch()) results_ = workspace_.add<T>(runs_.longest() * channels_, runs_.threads());
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    weights_.start_run(context, inputs);
    const T* const weights = weights_.get(context.workspace, inputs, 0, 0).data;
    const auto convolve = [&](Taps<Source> taps, std::int64_t first_entry, std::int64_t entries, int worker) {
      const std::int64_t rows = entries_per_line_ > 1 ? results_per_line_ : entries;
      const std::int64_t first = first_entry / entries_per_line_ * results_per_line_;
      const std::int64_t end = first + entries / entries_per_line_ * results_per_line_;
      for (std::int64_t row = first; row < end; row += rows, taps.pixels += entries_per_line_) {
        const OutputBlock<T> out =
            writer_.target(outputs[0], row, 0, {results_.in(context.workspace, worker), channels_, rows, channels_});
        loop_({taps, weights, out, writer_.aimed(epilogue_.finish_at(inputs, row, 0), outputs[0], row, 0)});
        epilogue_.apply_remaining(inputs, row, 0, out);
        writer_.store(outputs[0], row, 0, out);
      }
    };
    runs_.for_each(context.workspace, inputs[kActivationInput], Source{}, convolve);
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return epilogue_.can_overwrite(input); }
  std::string algorithm() const override { return entries_per_line_ > 1 ? "depthwise, sliding" : "depthwise"; }

 private:
  Loop loop_;
  std::int64_t channels_;
  std::int64_t entries_per_line_;
  std::int64_t results_per_line_;
  Epilogue<T> epilogue_;
  ResultWriter<T> writer_;
  WorkspaceLayout workspace_;
  PackedWeights<T> weights_;
  WindowRuns<Source> runs_;
  Scratch<T> results_;
};

template <class Source>
std::unique_ptr<Kernel> make_depthwise(const KernelRequest& request, const Product& product,
                                       ChannelwiseLoop<float, Source> general, const SlidingLoops<Source>& sliding) {
  const Window& window = product.grid.window;
  const bool is_sliding = slides(product.grid);
  return std::make_unique<DepthwiseKernel<float, Source>>(
      request, product, is_sliding ? sliding.loops[window.kernel.w / 2 - 1][window.stride.w - 1] : general, is_sliding);
}

}  // namespace

std::unique_ptr<Kernel> prepare_depthwise(const KernelRequest& request, const Product& product) {
  const DType images = request.inputs[kActivationInput].dtype();
  if (images == DType::f64)
    return std::make_unique<DepthwiseKernel<double, double>>(request, product, window_loops<double>().depthwise, false);
  if (images == DType::bf16) return make_depthwise(request, product, pair_loops()->depthwise, pair_loops()->sliding);
  return make_depthwise(request, product, window_loops<float>().depthwise, current_variant().sliding);
}

}  // namespace wick::cpu
