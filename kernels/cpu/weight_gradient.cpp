#include "weight_gradient.h"

#include <wick/parallel.h>

#include <bit>

#include "axes.h"
#include "kernels.h"
#include "padded_images.h"
#include "winograd_tiles.h"

namespace wick::cpu {
namespace {

/// Enough for most machines' cores, while the shares' sums stay small beside the work.
constexpr std::int64_t kWantedTasks = 16;
constexpr std::int64_t kFewestChunksPerShare = 4;

/// For a batch without samples.
class ZeroKernel final : public Kernel {
 public:
  explicit ZeroKernel(const TensorSpec& output) : bytes_(output.extent_bytes()) {}
  void run(const KernelContext& /*context*/, Inputs /*inputs*/, Outputs outputs) const override {
    std::fill_n(static_cast<char*>(outputs[0]), bytes_, 0);
  }

 private:
  std::int64_t bytes_;
};

Tensor turned(const Tensor& matrix) {
  return Tensor::placeholder(
      {matrix.dtype(), matrix.device(), {matrix.size(1), matrix.size(0)}, {matrix.stride(1), matrix.stride(0)}});
}

/// Of large layers: an ordinary product of the turned gradients and inputs, which more than repays the turning.
class TurnedProductKernel final : public Kernel {
 public:
  explicit TurnedProductKernel(const KernelRequest& request)
      : product_(prepare_linear({.op = request.op,
                                 .attributes = request.attributes,
                                 .inputs = std::array{turned(request.inputs[1]), turned(request.inputs[0])},
                                 .outputs = request.outputs,
                                 .threads = request.threads})) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    product_->run(context, std::array{inputs[1], inputs[0]}, outputs);
  }

  std::int64_t workspace_bytes() const override { return product_->workspace_bytes(); }

 private:
  std::unique_ptr<Kernel> product_;
};

/// `describe(staged tensor)` gives an input's spec as NCHW.
template <class Describe>
std::unique_ptr<Kernel> prepare_weight_gradient(const KernelRequest& request, const Shape& weight,
                                                const Conv2dOptions& options, const Describe& describe) {
  const TensorSpec& output = request.outputs[0].spec();
  const bool is_thin = has_thin_input(weight, options);
  const bool is_depthwise = !is_thin && weight[1] == 1 && weight[0] == options.groups;
  const DType dtype = is_depthwise ? compute_dtype(output.dtype) : operand_dtype(output.dtype, 0);
  Staging staging(request);
  if (!is_thin) stage_activations(request, 0, kChannelDim, dtype, staging);
  stage_activations(request, 1, kChannelDim, dtype, staging);
  staging.outputs[0] = output.packed(MemoryFormat::contiguous);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) -> std::unique_ptr<Kernel> {
    if (staged.inputs[1].numel() == 0) return std::make_unique<ZeroKernel>(staged.outputs[0].spec());
    const TensorSpec grads = describe(staged.inputs[1]);
    const TensorSpec layout = TensorSpec::contiguous(weight, output.dtype, output.device);
    WeightGradientJob job{staged,
                          describe_convolution(describe(staged.inputs[0]), layout, grads, options),
                          {weight[2], weight[3]},
                          {grads, grads.shape, {}}};
    if (is_thin) return prepare_thin_weight_gradient(job);
    job.product.trim_kernel();
    if (is_depthwise) return prepare_depthwise_weight_gradient(job);
    const std::int64_t m = job.product.grid.window.stride == Size2(1) && job.product.groups == 1
                               ? choose_tile_size(job.product, dtype, true)
                               : 1;
    return m > 1 ? prepare_winograd_weight_gradient(job, m) : prepare_direct_weight_gradient(job, false);
  });
}

std::unique_ptr<Kernel> prepare_for_convolution(const KernelRequest& request) {
  return prepare_weight_gradient(request, request.outputs[0].shape(),
                                 request.attributes_as<ConvGradientAttributes>().convolution,
                                 [](const Tensor& images) { return images.spec(); });
}

/// The rows of both matrices become the pixels of one line.
std::unique_ptr<Kernel> prepare_for_linear(const KernelRequest& request) {
  const Shape& weight = request.outputs[0].shape();
  if (request.inputs[0].size(0) == 1) {
    // Nothing is summed.
    const std::array factors{request.inputs[0], turned(request.inputs[1])};
    return prepare_formula({request.op, request.attributes, factors, request.outputs}, formulas::position_of("mul"));
  }
  if (std::min({weight[0], weight[1], request.inputs[0].size(0)}) >= 512 && request.outputs[0].dtype() >= DType::f32)
    return std::make_unique<TurnedProductKernel>(request);
  return prepare_weight_gradient(request, {weight[0], weight[1], 1, 1}, {}, [](const Tensor& rows) {
    return TensorSpec{rows.dtype(), rows.device(), {1, rows.size(1), 1, rows.size(0)}, {0, 1, 0, rows.stride(0)}};
  });
}

}  // namespace

template <class T>
WeightGradientKernel<T>::WeightGradientKernel(const KernelRequest& request, const Product& product, Size2 kernel)
    : product_(product),
      threads_(product.useful_threads(request.threads)),
      kernel_(kernel),
      narrow_(copy_loop(dtype_of<T>(), request.outputs[0].dtype())),
      element_bytes_(size_of(request.outputs[0].dtype())) {}

template <class T>
void WeightGradientKernel<T>::set_cuts(const Cuts& cuts) {
  cuts_ = cuts;
  const auto count_blocks = [&] {
    return product_.groups * ceil_div(product_.out_channels, cuts_.outs) * ceil_div(product_.in_channels, cuts_.ins);
  };
  blocks_ = count_blocks();
  const std::int64_t most = std::max<std::int64_t>(ceil_div(cuts.windows, cuts.chunk) / kFewestChunksPerShare, 1);
  // An even number of tasks suits the most thread counts.
  shares_ = std::clamp<std::int64_t>(std::bit_floor<std::uint64_t>(kWantedTasks / blocks_), 1,
                                     std::bit_floor<std::uint64_t>(most));
  // Narrower blocks change no sum, so they may depend on the threads.
  while (blocks_ * shares_ < 2 * threads_ && blocks_ * shares_ != threads_ && cuts_.outs >= 2 * loops_.lanes) {
    cuts_.outs = round_up(ceil_div(cuts_.outs, 2), loops_.lanes);
    blocks_ = count_blocks();
  }
  sums_ = workspace_.add<T>(cuts.sums, static_cast<int>(shares_ > 1 ? blocks_ * shares_ : threads_));
  if (product_.grid.window.kernel != kernel_) whole_kernel_ = workspace_.add<T>(kernel_.area() * cuts.ins, threads_);
}

template <class T>
typename WeightGradientKernel<T>::Block WeightGradientKernel<T>::block_at(std::int64_t index) const {
  const std::int64_t in_blocks = ceil_div(product_.in_channels, cuts_.ins);
  const std::int64_t out_blocks = ceil_div(product_.out_channels, cuts_.outs);
  const std::int64_t in = index % in_blocks * cuts_.ins;
  const std::int64_t out = index / in_blocks % out_blocks * cuts_.outs;
  return {index / in_blocks / out_blocks, out, std::min(cuts_.outs, product_.out_channels - out), in,
          std::min(cuts_.ins, product_.in_channels - in)};
}

template <class T>
void WeightGradientKernel<T>::run(const KernelContext& context, Inputs inputs, Outputs outputs) const {
  std::byte* const workspace = context.workspace;
  const void* const images = start_run(context, inputs[0]);
  const auto task_for = [&](std::int64_t block, std::int64_t slot, int worker) {
    return Task{workspace, worker, images, inputs[1], block_at(block), sums_.in(workspace, static_cast<int>(slot))};
  };
  parallel_for(threads_, shares_ * blocks_, [&](std::int64_t index, int worker) {
    const Task task = task_for(index % blocks_, shares_ > 1 ? index : worker, worker);
    const std::int64_t first = cuts_.windows * (index / blocks_) / shares_;
    const std::int64_t count = cuts_.windows * (index / blocks_ + 1) / shares_ - first;
    const std::int64_t chunks = ceil_div(count, cuts_.chunk);
    for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
      const std::int64_t start = count * chunk / chunks;
      accumulate(task, first + start, count * (chunk + 1) / chunks - start, chunk == 0);
    }
    if (shares_ == 1) store(task, outputs[0]);
  });
  if (shares_ == 1) return;

  const std::int64_t share_size = blocks_ * sums_.worker_bytes / std::int64_t{sizeof(T)};
  for_each_run(threads_, share_size, shares_, [&](std::int64_t first, std::int64_t count, int /*worker*/) {
    sum_columns_({sums_.in(workspace) + first, share_size, shares_, count, sums_.in(workspace) + first});
  });
  parallel_for(threads_, blocks_,
               [&](std::int64_t block, int worker) { store(task_for(block, block, worker), outputs[0]); });
}

template <class T>
void WeightGradientKernel<T>::store(const Task& task, void* output) const {
  const Block& block = task.block;
  const WeightStrides& strides = product_.weights;
  const Size2 live = product_.grid.window.kernel;
  T* const whole = whole_kernel_.in(task.workspace, task.worker);
  if (live != kernel_) std::fill_n(whole, kernel_.area() * block.ins, T{0});
  for (std::int64_t out = 0; out < block.outs; ++out) {
    const T* taps = taps_of(task, out);
    for (std::int64_t y = 0; live != kernel_ && y < live.h; ++y) {
      std::copy_n(taps + y * live.w * block.ins, live.w * block.ins,
                  whole + (strides.first + y * kernel_.w) * block.ins);
    }
    const std::int64_t first =
        block.group * strides.group + (block.first_out + out) * strides.out + block.first_in * strides.in;
    narrow_({live != kernel_ ? whole : taps, block.ins, 1, static_cast<std::byte*>(output) + first * element_bytes_, 1,
             kernel_.area(), kernel_.area(), block.ins});
  }
}

template class WeightGradientKernel<float>;
template class WeightGradientKernel<double>;

void add_weight_gradient_kernels(Backend& backend) {
  backend.set_kernel("conv2d_weight_gradient", {prepare_for_convolution});
  backend.set_kernel("linear_weight_gradient", {prepare_for_linear});
}

}  // namespace wick::cpu
