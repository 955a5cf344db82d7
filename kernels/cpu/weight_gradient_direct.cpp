#include "lookahead.h"
#include "multiply.h"
#include "padded_images.h"
#include "weight_gradient.h"

namespace wick::cpu {
namespace {

constexpr std::int64_t kChunkWindows = 128;

/// Taps times input channels of a block, and bytes of its sums: with a chunk's pixels they stay in L2.
constexpr std::int64_t kBlockColumns = 320;
constexpr std::int64_t kBlockBytes = 320 << 10;

/// Gathers a chunk of windows and their gradients into two small matrices, and multiplies the second's transpose by
/// the first. bf16 windows are gathered in pairs.
template <class T, class Source>
class DirectWeightGradient final : public WeightGradientKernel<T> {
  using Base = WeightGradientKernel<T>;
  static constexpr bool kPairs = std::is_same_v<Source, BFloat16>;

 public:
  DirectWeightGradient(const WeightGradientJob& job, bool is_thin)
      : Base(job.request, job.product, job.kernel), reading_(job.product), grad_grid_(job.grads) {
    const Product& product = job.product;
    const int lanes = this->loops_.lanes;
    WorkspaceLayout& workspace = this->workspace_;
    if (is_thin) {
      padded_.emplace(job.request.inputs[0].spec(), product, dtype_of<Source>(), product.in_channels);
      reading_ = padded_->with_joined_rows(product);
      padded_memory_ = workspace.add<std::byte>(padded_->bytes());
    }
    const std::int64_t widest = std::max<std::int64_t>(kBlockColumns / product.grid.taps() / 16 * 16, 16);
    const std::int64_t ins = is_thin
                                 ? product.in_channels
                                 : std::min(product.in_channels, round_up(even_part(product.in_channels, widest), 16));
    pitch_ = skewed_pitch<T>(product.grid.taps() * ins + lanes - 1);
    const std::int64_t outs = even_part(
        product.out_channels, std::clamp<std::int64_t>(kBlockBytes / std::int64_t{sizeof(T)} / pitch_, 6, 256));
    grad_pitch_ = skewed_pitch<T>(outs);
    // A panel of the chunk must stay in L1 while the gradients stream past it.
    const std::int64_t fitting = product.grid.taps() * ins > 2 * lanes && outs > 32 ? kChunkWindows / 2 : kChunkWindows;
    const std::int64_t rows = std::min(fitting, WindowTable<Source>::largest_run(reading_.grid));
    const std::int64_t chunk = kPairs ? 2 * rows : rows;

    const int threads = this->threads_;
    windows_ = WindowTable<Source>(reading_.grid, chunk, product.groups * reading_.in_channels, threads, workspace);
    grads_ = WindowTable<Source>(job.grads, chunk, 0, threads, workspace);
    window_rows_ = workspace.add<T>(rows * pitch_, threads);
    grad_rows_ = workspace.add<T>(rows * grad_pitch_, threads);
    if constexpr (kPairs) {
      gather_ = pair_loops()->gather;
      gemm_ = pair_loops()->gemm;
    } else {
      gather_ = this->loops_.gather;
      gemm_ = this->loops_.gemm;
    }
    this->set_cuts({outs, ins, product.grid.count(), chunk, outs * pitch_});
  }

  std::string algorithm() const override { return padded_ ? "direct, padded" : "direct"; }

 private:
  const void* start_run(const KernelContext& context, const void* images) const override {
    windows_.set_padding(context.workspace, Source{});
    if (!padded_) return images;
    padded_->fill(context.threads, images, padded_memory_.in(context.workspace));
    return padded_memory_.in(context.workspace);
  }

  void accumulate(const typename Base::Task& task, std::int64_t first, std::int64_t count, bool starts) const override {
    const auto& block = task.block;
    const std::int64_t columns = this->product_.grid.taps() * block.ins;
    const OutputBlock<T> windows{window_rows_.in(task.workspace, task.worker), pitch_, count, columns};
    const OutputBlock<T> grads{grad_rows_.in(task.workspace, task.worker), grad_pitch_, count, block.outs};

    Lookahead ahead;
    const auto gather = [&](const WindowTable<Source>& table, const WindowGrid& grid, const void* data,
                            std::int64_t offset, std::int64_t channels, const OutputBlock<T>& rows) {
      Taps<Source> taps = table.fill(task.workspace, task.worker, static_cast<const Source*>(data), first, count);
      taps.offset = offset;
      gather_(taps, channels, rows);
      if (!padded_ && Lookahead::pays(reading_))
        ahead.add_input(grid, static_cast<const Source*>(data) + offset, channels, first + count, count);
    };
    gather(windows_, reading_.grid, task.images, block.group * reading_.input_group_stride + block.first_in,
           columns / reading_.grid.taps(), windows);
    gather(grads_, grad_grid_, task.grads, block.group * reading_.output_group_stride + block.first_out, block.outs,
           grads);

    MatrixProduct<T>{.left = {grads.data, 1, grad_pitch_},
                     .right = {windows.data, pitch_},
                     .depth = kPairs ? ceil_div(count, 2) : count,
                     .out = {task.sums, pitch_, block.outs, columns},
                     .ahead = ahead.share(0, 1)}
        .accumulating(!starts)
        .run(this->loops_, gemm_);
  }

  const T* taps_of(const typename Base::Task& task, std::int64_t out) const override {
    return task.sums + out * pitch_;
  }

  Product reading_;
  WindowGrid grad_grid_;
  std::optional<PaddedImages> padded_;
  void (*gather_)(const Taps<Source>&, std::int64_t, const OutputBlock<T>&);
  GemmLoop<T> gemm_;
  std::int64_t pitch_;
  std::int64_t grad_pitch_;
  WindowTable<Source> windows_;
  WindowTable<Source> grads_;
  Scratch<std::byte> padded_memory_;
  Scratch<T> window_rows_;
  Scratch<T> grad_rows_;
};

/// The groups as the input channels of one output channel, which is how their gradients are laid out.
Product as_one_kernel(Product product) {
  product.in_channels = std::exchange(product.groups, 1);
  product.weights.in = product.weights.group;
  return product;
}

template <class T>
class DepthwiseWeightGradient final : public WeightGradientKernel<T> {
  using Base = WeightGradientKernel<T>;

 public:
  explicit DepthwiseWeightGradient(const WeightGradientJob& job)
      : Base(job.request, as_one_kernel(job.product), job.kernel) {
    const WindowGrid& grid = job.product.grid;
    const std::int64_t chunk = std::min(kChunkWindows, WindowTable<T>::largest_run(grid));
    const std::int64_t ins = std::min<std::int64_t>(job.product.groups, 64);
    windows_ = WindowTable<T>(grid, chunk, job.product.groups, this->threads_, this->workspace_);
    grads_ = WindowTable<T>(job.grads, chunk, 0, this->threads_, this->workspace_);
    this->set_cuts({1, ins, grid.count(), chunk, grid.taps() * ins});
  }

  std::string algorithm() const override { return "depthwise"; }

 private:
  const void* start_run(const KernelContext& context, const void* images) const override {
    windows_.set_padding(context.workspace, 0);
    return images;
  }

  void accumulate(const typename Base::Task& task, std::int64_t first, std::int64_t count, bool starts) const override {
    Taps<T> windows = windows_.fill(task.workspace, task.worker, static_cast<const T*>(task.images), first, count);
    Taps<T> grads = grads_.fill(task.workspace, task.worker, static_cast<const T*>(task.grads), first, count);
    windows.offset = grads.offset = task.block.first_in;
    if (starts) std::fill_n(task.sums, windows.count * task.block.ins, T{0});
    this->loops_.correlate(windows, grads, count, {task.sums, task.block.ins, windows.count, task.block.ins});
  }

  const T* taps_of(const typename Base::Task& task, std::int64_t /*out*/) const override { return task.sums; }

  WindowTable<T> windows_;
  WindowTable<T> grads_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_direct_weight_gradient(const WeightGradientJob& job, bool is_thin) {
  const DType dtype = job.request.inputs[1].dtype();
  if (dtype == DType::f64) return std::make_unique<DirectWeightGradient<double, double>>(job, is_thin);
  if (dtype == DType::bf16) return std::make_unique<DirectWeightGradient<float, BFloat16>>(job, is_thin);
  return std::make_unique<DirectWeightGradient<float, float>>(job, is_thin);
}

std::unique_ptr<Kernel> prepare_depthwise_weight_gradient(const WeightGradientJob& job) {
  return make_floating_kernel<DepthwiseWeightGradient>(job.request.inputs[1].dtype(), job);
}

}  // namespace wick::cpu
