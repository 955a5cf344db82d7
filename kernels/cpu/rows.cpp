// Softmax and layer norm, which take a few passes over each row while it is in the cache.
#include <wick/ops/activation.h>
#include <wick/ops/normalization.h>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "matrix_view.h"
#include "staging.h"
#include "workspace.h"

namespace wick::cpu {
namespace {

struct Rows {
  std::int64_t count;
  std::int64_t columns;

  template <class T>
  OutputBlock<T> block(void* data, std::int64_t first, std::int64_t rows) const {
    return {static_cast<T*>(data) + first * columns, columns, rows, columns};
  }
};

template <class T>
class SoftmaxKernel final : public Kernel {
 public:
  SoftmaxKernel(const KernelRequest& request, const Rows& rows)
      : loop_(request.inputs.size() == 1 ? row_loops<T>().softmax : row_loops<T>().softmax_backward),
        softmax_(request.attributes_as<SoftmaxAttributes>()),
        rows_(rows) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    for_each_run(
        context.threads, rows_.count, 4 * rows_.columns, [&](std::int64_t first, std::int64_t count, int /*worker*/) {
          const auto rows_of = [&](const void* data) { return static_cast<const T*>(data) + first * rows_.columns; };
          loop_({rows_of(inputs.back()), rows_of(inputs[0]), rows_.block<T>(outputs[0], first, count),
                 softmax_.logarithm, softmax_.allows_masked_rows});
        });
  }

  bool can_overwrite(std::size_t /*input*/) const override { return true; }

 private:
  void (*loop_)(const SoftmaxBlock<T>&);
  SoftmaxAttributes softmax_;
  Rows rows_;
};

template <class T>
class LayerNormKernel final : public Kernel {
 public:
  LayerNormKernel(const KernelRequest& request, const Rows& rows)
      : loops_(row_loops<T>()), norm_(request.attributes_as<LayerNormAttributes>()), rows_(rows) {
    if (request.outputs.size() < kBackwardOutputs) return;
    shares_ =
        std::clamp<std::int64_t>(std::min(rows.count / 16, rows.count * rows.columns / kTaskElements), 1, kMostShares);
    parameter_grads_ = workspace_.add<T>(2 * rows.columns, static_cast<int>(shares_));
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    if (outputs.size() == kBackwardOutputs) return run_backward(context, inputs, outputs);
    for_each_run(
        context.threads, rows_.count, 2 * rows_.columns, [&](std::int64_t first, std::int64_t count, int /*worker*/) {
          LayerNormBlock<T> block = block_at(inputs, outputs, first, count);
          block.bias = static_cast<const T*>(inputs[2]);
          if (inputs.size() > kResidual) {
            const OutputBlock<T> sum = rows_.block<T>(outputs[1], first, count);
            const InputBlock<T> terms[]{{block.x, sum.pitch},
                                        {static_cast<const T*>(inputs[kResidual]) + first * sum.pitch, sum.pitch}};
            add_(terms, sum);
            block.x = sum.data;
          }
          loops_.layer_norm(block);
        });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return input == 0; }

 private:
  static constexpr std::size_t kBackwardOutputs = 3;
  static constexpr std::size_t kResidual = 3;  ///< the last input of "add_layer_norm"
  /// The rows are cut into shares, each of which sums its own gradients of the parameters.
  static constexpr std::int64_t kMostShares = 64;

  LayerNormBlock<T> block_at(Inputs inputs, Outputs outputs, std::int64_t first, std::int64_t count) const {
    return {.x = static_cast<const T*>(inputs[0]) + first * rows_.columns,
            .weight = static_cast<const T*>(inputs[1]),
            .out = rows_.block<T>(outputs[0], first, count),
            .eps = static_cast<T>(norm_.eps),
            .centers = norm_.centers};
  }

  void run_backward(const KernelContext& context, Inputs inputs, Outputs outputs) const {
    const std::int64_t columns = rows_.columns;
    parallel_for(context.threads, shares_, [&](std::int64_t share, int /*worker*/) {
      const std::int64_t first = rows_.count * share / shares_;
      LayerNormBlock<T> block = block_at(inputs, outputs, first, rows_.count * (share + 1) / shares_ - first);
      block.grads = static_cast<const T*>(inputs[2]) + first * columns;
      block.weight_grad = parameter_grads_.in(context.workspace, static_cast<int>(share));
      block.bias_grad = block.weight_grad + columns;
      std::fill_n(block.weight_grad, 2 * columns, T{0});
      loops_.layer_norm_backward(block);
    });
    const std::int64_t pitch = parameter_grads_.worker_bytes / std::int64_t{sizeof(T)};
    for (std::int64_t i = 0; i < 2; ++i) {
      sum_columns_({parameter_grads_.in(context.workspace) + i * columns, pitch, shares_, columns,
                    static_cast<T*>(outputs[1 + i])});
    }
  }

  const RowLoops<T>& loops_;
  PointwiseLoop<T> add_ = element_loops<T>().pointwise[formulas::position_of("add")];
  void (*sum_columns_)(const ReductionBlock<T>&) =
      element_loops<T>().reduce_each_column[static_cast<int>(Reduction::sum)];
  LayerNormAttributes norm_;
  Rows rows_;
  std::int64_t shares_ = 1;
  WorkspaceLayout workspace_;
  Scratch<T> parameter_grads_;
};

/// Stages every tensor as contiguous rows along `dim`, with the other dimensions as the first output has them.
template <template <class> class KernelType>
std::unique_ptr<Kernel> prepare_rows(const KernelRequest& request, std::size_t dim) {
  const TensorSpec& output = request.outputs[0].spec();
  const DType dtype = compute_dtype(output.dtype);
  Shape order = output.dim_order();
  const auto* const own = std::find(order.begin(), order.end(), static_cast<std::int64_t>(dim));
  if (own != order.end()) {
    order.erase(own - order.begin());
    order.push_back(static_cast<std::int64_t>(dim));
  }
  const auto form = [&](const Tensor& tensor) {
    return tensor.shape() == output.shape ? TensorSpec::ordered(output.shape, order, dtype, output.device)
                                          : TensorSpec::contiguous(tensor.shape(), dtype, output.device);
  };
  Staging staging(request);
  for (std::size_t i = 0; i < request.inputs.size(); ++i) {
    if (request.inputs[i].defined()) staging.inputs[i] = form(request.inputs[i]);
  }
  for (std::size_t i = 0; i < request.outputs.size(); ++i) staging.outputs[i] = form(request.outputs[i]);
  const std::int64_t columns = output.shape.empty() ? 1 : output.shape[dim];
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    return make_floating_kernel<KernelType>(dtype, staged, Rows{output.numel() / columns, columns});
  });
}

}  // namespace

void add_row_kernels(Backend& backend) {
  for (const char* name : {"softmax", "softmax_backward"}) {
    backend.set_kernel(name, {[](const KernelRequest& request) {
                         if (auto along_columns = prepare_column_softmax(request)) return along_columns;
                         return prepare_rows<SoftmaxKernel>(request, request.attributes_as<SoftmaxAttributes>().dim);
                       }});
  }
  for (const char* name : {"layer_norm", "add_layer_norm", "layer_norm_backward"}) {
    backend.set_kernel(name, {[](const KernelRequest& request) {
                         return prepare_rows<LayerNormKernel>(request, request.inputs[0].shape().size() - 1);
                       }});
  }
}

}  // namespace wick::cpu
