#include "multiply.h"
#include "weight_gradient.h"
#include "winograd_tiles.h"

namespace wick::cpu {
namespace {

constexpr std::int64_t kChunkTiles = 48;
constexpr std::int64_t kBlockIns = 64;
constexpr std::int64_t kBlockOuts = 64;

/// Takes tiles of the images and of the gradient into Winograd's domain, sums their products there position by
/// position, and brings only the totals back. Each block transforms its own channels, so nothing is shared.
template <class Source>
class WinogradWeightGradient final : public WeightGradientKernel<float> {
 public:
  WinogradWeightGradient(const WeightGradientJob& job, std::int64_t m)
      : WeightGradientKernel(job.request, job.product, job.kernel),
        readers_(winograd_readers<Source>(m)),
        transforms_(winograd_transforms(m)),
        m_(m),
        positions_((m + 2) * (m + 2)),
        ins_(round_up(even_part(product_.in_channels, kBlockIns), loops_.lanes)),
        outs_(round_up(even_part(product_.out_channels, kBlockOuts), loops_.lanes)),
        tile_pitch_(skewed_pitch<float>(ins_ + outs_)),
        sum_pitch_(outs_ * ins_ + kPositionSkew) {
    const WindowGrid tiles = tile_grid(product_.grid, m);
    WindowGrid grad_tiles = tile_grid(job.grads, m);
    grad_tiles.window.kernel = m;
    const std::int64_t chunk = tiles.count() <= 2 * kChunkTiles ? tiles.count() : kChunkTiles;
    position_pitch_ = skewed_pitch<float>(chunk * tile_pitch_);
    windows_ = WindowTable<Source>(tiles, chunk, product_.in_channels, threads_, workspace_);
    grads_ = WindowTable<Source>(grad_tiles, chunk, product_.out_channels, threads_, workspace_);
    transformed_ = workspace_.add<float>(positions_ * position_pitch_, threads_);
    taps_ = workspace_.add<float>(9 * ins_ + loops_.lanes, threads_);
    set_cuts({outs_, ins_, tiles.count(), chunk, positions_ * sum_pitch_});
  }

  std::string algorithm() const override { return m_ == 2 ? "winograd F(2,3)" : "winograd F(4,3)"; }

 private:
  const void* start_run(const KernelContext& context, const void* images) const override {
    windows_.set_padding(context.workspace, Source{});
    grads_.set_padding(context.workspace, Source{});
    return images;
  }

  void accumulate(const Task& task, std::int64_t first, std::int64_t count, bool starts) const override {
    const Block& block = task.block;
    float* const transformed = transformed_.in(task.workspace, task.worker);
    Taps<Source> taps =
        windows_.fill(task.workspace, task.worker, static_cast<const Source*>(task.images), first, count);
    taps.offset = block.first_in;
    readers_.input(taps, count, block.ins, {transformed, position_pitch_, tile_pitch_});
    taps = grads_.fill(task.workspace, task.worker, static_cast<const Source*>(task.grads), first, count);
    taps.offset = block.first_out;
    readers_.output_gradient(taps, count, block.outs, {transformed + ins_, position_pitch_, tile_pitch_});

    for (std::int64_t position = 0; position < positions_; ++position) {
      const float* const tiles = transformed + position * position_pitch_;
      MatrixProduct<float>{
          .left = {tiles + ins_, 1, tile_pitch_},
          .right = {tiles, tile_pitch_},
          .depth = count,
          .out = {task.sums + position * sum_pitch_, ins_, block.outs, round_up(block.ins, loops_.lanes)},
          .upcoming = position + 1 < positions_ ? tiles + position_pitch_ : transformed,
          .upcoming_size = count * tile_pitch_}
          .accumulating(!starts)
          .run(loops_);
    }
  }

  const float* taps_of(const Task& task, std::int64_t out) const override {
    float* const taps = taps_.in(task.workspace, task.worker);
    transforms_.weight_gradient(task.sums + out * ins_, sum_pitch_, task.block.ins, taps);
    return taps;
  }

  const WinogradReaders<Source>& readers_;
  const WinogradTransforms& transforms_;
  std::int64_t m_;
  std::int64_t positions_;
  std::int64_t ins_;
  std::int64_t outs_;
  std::int64_t tile_pitch_;
  std::int64_t sum_pitch_;
  std::int64_t position_pitch_ = 0;
  WindowTable<Source> windows_;
  WindowTable<Source> grads_;
  Scratch<float> transformed_;  ///< [position][tile][the block's input channels, then its output channels]
  Scratch<float> taps_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_winograd_weight_gradient(const WeightGradientJob& job, std::int64_t m) {
  if (job.request.inputs[0].dtype() == DType::bf16) return std::make_unique<WinogradWeightGradient<BFloat16>>(job, m);
  return std::make_unique<WinogradWeightGradient<float>>(job, m);
}

}  // namespace wick::cpu
