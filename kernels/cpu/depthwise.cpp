#include "epilogue.h"
#include "loops.h"
#include "packed_weights.h"
#include "window_runs.h"

namespace wick::cpu {
namespace {

/// The weights as those of one group with a single input channel, which packs them to [tap][channel].
Product as_one_group(Product product) {
  product.out_channels = std::exchange(product.groups, 1);
  product.weights.out = product.weights.group;
  return product;
}

template <class T>
class DepthwiseKernel final : public Kernel {
 public:
  DepthwiseKernel(const KernelRequest& request, const Product& product)
      : loops_(window_loops<T>()),
        channels_(product.groups),
        pitch_(product.output_pitch),
        epilogue_(request, product.column_dim),
        weights_(request, as_one_group(product), Panels(channels_, loops_.lanes, channels_), workspace_),
        runs_(product.grid, channels_, request.threads, workspace_) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const T* const weights = weights_.get(context, inputs);
    runs_.for_each(context.workspace, inputs[kActivationInput], 0,
                   [&](const Taps<T>& taps, std::int64_t first, std::int64_t windows, int /*worker*/) {
                     const OutputBlock<T> out{static_cast<T*>(outputs[0]) + first * pitch_, pitch_, windows, channels_};
                     loops_.depthwise({taps, weights, out, epilogue_.finish_at(inputs, first, 0)});
                     epilogue_.apply_remaining(inputs, first, 0, out);
                   });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return epilogue_.can_overwrite(input); }
  std::string algorithm() const override { return "depthwise"; }

 private:
  const WindowLoops<T>& loops_;
  std::int64_t channels_;
  std::int64_t pitch_;
  Epilogue<T> epilogue_;
  WorkspaceLayout workspace_;
  PackedWeights<T> weights_;
  WindowRuns<T> runs_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_depthwise(const KernelRequest& request, const Product& product) {
  return make_floating_kernel<DepthwiseKernel>(request.outputs[0].dtype(), request, product);
}

}  // namespace wick::cpu
