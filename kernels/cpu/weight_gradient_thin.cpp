#include "multiply.h"
#include "padded_images.h"
#include "weight_gradient.h"

namespace wick::cpu {
namespace {

/// The most pixels of a line whose gradients stay in L1 while every row of the kernel passes over them.
constexpr std::int64_t kRunPixels = 112;

/// Gathering a thin window costs a quarter as much as multiplying it. Along one line, each value of a window lies at
/// a fixed step from window to window, so with the output channels in the vectors both sides are read in place.
class ThinWeightGradient final : public WeightGradientKernel<float> {
 public:
  explicit ThinWeightGradient(const WeightGradientJob& job)
      : WeightGradientKernel(job.request, job.product, job.kernel),
        padded_(job.request.inputs[0].spec(), product_, DType::f32, product_.in_channels),
        reading_(padded_.with_joined_rows(product_)),
        grads_(job.grads),
        values_(product_.grid.taps() * product_.in_channels),
        pitch_(std::min<std::int64_t>(product_.out_channels, loops_.lanes * loops_.panel_vectors)),
        padded_memory_(workspace_.add<std::byte>(padded_.bytes())),
        taps_(workspace_.add<float>(values_, threads_)) {
    set_cuts({pitch_, product_.in_channels, grads_.batch * grads_.output.h, 1, values_ * pitch_});
  }

  std::string algorithm() const override { return "direct, in place"; }

 private:
  const void* start_run(const KernelContext& context, const void* images) const override {
    padded_.fill(context.threads, images, padded_memory_.in(context.workspace));
    return padded_memory_.in(context.workspace);
  }

  void accumulate(const Task& task, std::int64_t line, std::int64_t /*one*/, bool starts) const override {
    const WindowGrid& grid = reading_.grid;
    const std::int64_t image = line / grid.output.h;
    const std::int64_t y = line % grid.output.h;
    const float* const pixels =
        static_cast<const float*>(task.images) + image * grid.image_stride + y * grid.window.stride.h * grid.row_stride;
    const float* const grads = static_cast<const float*>(task.grads) + image * grads_.image_stride +
                               y * grads_.row_stride + task.block.first_out;
    const std::int64_t step = grid.window.stride.w * grid.pixel_stride;
    const std::int64_t rows = grid.window.kernel.h;
    for (std::int64_t x = 0; x < grid.output.w; x += kRunPixels) {
      const std::int64_t run = std::min(kRunPixels, grid.output.w - x);
      const float* const own = grads + x * grads_.pixel_stride;
      const std::int64_t size = run * grads_.pixel_stride;
      for (std::int64_t row = 0; row < rows; ++row) {
        MatrixProduct<float>{
            .left = {pixels + row * grid.window.dilation.h * grid.row_stride + x * step, 1, step},
            .right = {own, grads_.pixel_stride},
            .depth = run,
            .out = {task.sums + row * reading_.in_channels * pitch_, pitch_, reading_.in_channels, task.block.outs},
            .upcoming = own + size + size * row / rows,
            .upcoming_size = size / rows}
            .accumulating(!starts || x > 0)
            .run(loops_);
      }
    }
  }

  const float* taps_of(const Task& task, std::int64_t out) const override {
    float* const taps = taps_.in(task.workspace, task.worker);
    for (std::int64_t i = 0; i < values_; ++i) taps[i] = task.sums[i * pitch_ + out];
    return taps;
  }

  PaddedImages padded_;
  Product reading_;
  WindowGrid grads_;
  std::int64_t values_;
  std::int64_t pitch_;
  Scratch<std::byte> padded_memory_;
  Scratch<float> taps_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_thin_weight_gradient(const WeightGradientJob& job) {
  constexpr std::int64_t shortest_line = 24;
  const bool fits = job.request.inputs[1].dtype() == DType::f32 && job.grads.output.w >= shortest_line &&
                    job.product.out_channels % window_loops<float>().lanes == 0;
  return fits ? std::make_unique<ThinWeightGradient>(job) : prepare_direct_weight_gradient(job, true);
}

}  // namespace wick::cpu
