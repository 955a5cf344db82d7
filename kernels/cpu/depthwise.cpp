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

template <class T, class Source = T>
class DepthwiseKernel final : public Kernel {
 public:
  DepthwiseKernel(const KernelRequest& request, const Product& product,
                  void (*loop)(const ChannelwiseBlock<T, Source>&))
      : loop_(loop),
        channels_(product.groups),
        writer_(request, product),
        epilogue_(request, product.column_dim),
        weights_(request, as_one_group(product), Panels(channels_, window_loops<T>().lanes, channels_)),
        runs_(product.grid, channels_, request.threads, workspace_) {
    weights_.reserve(workspace_, 1, false);
    if (writer_.needs_scratch()) results_ = workspace_.add<T>(runs_.longest() * channels_, runs_.threads());
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    weights_.start_run(context, inputs);
    const T* const weights = weights_.get(context.workspace, inputs, 0, 0).data;
    runs_.for_each(context.workspace, inputs[kActivationInput], Source{},
                   [&](const Taps<Source>& taps, std::int64_t first, std::int64_t windows, int worker) {
                     const OutputBlock<T> out = writer_.target(
                         outputs[0], first, 0, {results_.in(context.workspace, worker), channels_, windows, channels_});
                     loop_({taps, weights, out, epilogue_.finish_at(inputs, first, 0)});
                     epilogue_.apply_remaining(inputs, first, 0, out);
                     writer_.store(outputs[0], first, 0, out);
                   });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return epilogue_.can_overwrite(input); }
  std::string algorithm() const override { return "depthwise"; }

 private:
  void (*loop_)(const ChannelwiseBlock<T, Source>&);
  std::int64_t channels_;
  ResultWriter<T> writer_;
  Epilogue<T> epilogue_;
  WorkspaceLayout workspace_;
  PackedWeights<T> weights_;
  WindowRuns<Source> runs_;
  Scratch<T> results_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_depthwise(const KernelRequest& request, const Product& product) {
  const DType images = request.inputs[kActivationInput].dtype();
  if (images == DType::f64)
    return std::make_unique<DepthwiseKernel<double>>(request, product, window_loops<double>().depthwise);
  if (images == DType::bf16)
    return std::make_unique<DepthwiseKernel<float, BFloat16>>(request, product, pair_loops()->depthwise);
  return std::make_unique<DepthwiseKernel<float>>(request, product, window_loops<float>().depthwise);
}

}  // namespace wick::cpu
