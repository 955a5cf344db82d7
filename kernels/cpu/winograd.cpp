#include <wick/parallel.h>

#include <utility>

#include "epilogue.h"
#include "loops.h"
#include "packed_weights.h"
#include "product.h"

namespace wick::cpu {
namespace {

/// Bytes of transformed input that a block of tiles may take.
constexpr std::int64_t kBlockBytes = 256 << 10;

/// Weights up to this size stay in L2 from block to block; larger ones are fetched anew for each.
constexpr std::int64_t kResidentWeightBytes = 600 << 10;

constexpr std::int64_t kResidentTiles = 12;
constexpr std::int64_t kStreamedTiles = 24;

/// Keeps the positions of one tile from falling into the same cache set.
constexpr std::int64_t kSkew = 16;

/// The input tiles of F(m, 3) are windows of m + 2 pixels at a stride of m.
WindowGrid tile_grid(WindowGrid grid, std::int64_t m) {
  grid.output = {ceil_div(grid.output.h, m), ceil_div(grid.output.w, m)};
  grid.window.kernel = m + 2;
  grid.window.stride = m;
  return grid;
}

/// A task is one block of tiles against one panel of weights: a GEMM for each position, then the output transform. A
/// worker transforms a block's input once for all the panels that it takes, into its own cache.
class WinogradKernel final : public Kernel {
 public:
  WinogradKernel(const KernelRequest& request, const Product& product, std::int64_t m)
      : loops_(window_loops<float>()),
        transforms_(m == 2 ? current_variant().winograd2 : current_variant().winograd4),
        product_(product),
        m_(m),
        tiles_(tile_grid(product.grid, m)),
        panels_(product.out_channels, loops_.lanes, loops_.panel_vectors),
        epilogue_(request, product.column_dim),
        weights_(request, product, panels_, workspace_, {transforms_.weights, tiles_.taps()}),
        threads_(product.useful_threads(request.threads)),
        tile_pitch_(round_up(product.in_channels, loops_.lanes)) {
    constexpr std::int64_t element = sizeof(float);
    const bool resident = weights_.size() * element <= kResidentWeightBytes;
    const std::int64_t fitting = kBlockBytes / (tiles_.taps() * tile_pitch_ * element);
    const std::int64_t per_block = resident ? kResidentTiles : std::clamp<std::int64_t>(fitting, kStreamedTiles, 48);
    blocks_ = std::max<std::int64_t>((tiles_.count() + per_block / 2) / per_block, 1);
    blocks_ =
        std::max(blocks_, std::min(ceil_div(threads_, panels_.count), ceil_div(tiles_.count(), loops_.tile_rows)));

    const std::int64_t capacity = round_up(ceil_div(tiles_.count(), blocks_), loops_.tile_rows) + loops_.tile_rows;
    input_position_pitch_ = capacity * tile_pitch_ + kSkew;
    product_position_pitch_ = capacity * panels_.full_width + kSkew;
    table_ = WindowTable<float>(tiles_, capacity, product.in_channels, threads_, workspace_);
    transformed_ = workspace_.add<float>(tiles_.taps() * input_position_pitch_, threads_);
    products_ = workspace_.add<float>(tiles_.taps() * product_position_pitch_, threads_);
    transformed_rows_ = workspace_.add<const float*>(capacity, threads_);
    transformed_block_ = workspace_.add<std::int64_t>(1, threads_);
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    std::byte* const workspace = context.workspace;
    const float* const weights = weights_.get(context, inputs);
    table_.set_padding(workspace, 0);
    for (int worker = 0; worker < threads_; ++worker) *transformed_block_.in(workspace, worker) = -1;

    const std::int64_t units = ceil_div(tiles_.count(), loops_.tile_rows);
    const auto first_tile = [&](std::int64_t block) {
      return std::min(tiles_.count(), units * block / blocks_ * loops_.tile_rows);
    };
    parallel_for(threads_, blocks_ * panels_.count, [&](std::int64_t index, int worker) {
      const std::int64_t block = index / panels_.count;
      const Task task{workspace, worker, first_tile(block), first_tile(block + 1) - first_tile(block),
                      index % panels_.count};
      if (std::exchange(*transformed_block_.in(workspace, worker), block) != block) transform_input(task, inputs);
      multiply(task, weights);
      transform_output(task, inputs, static_cast<float*>(outputs[0]));
    });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return epilogue_.can_overwrite(input); }
  std::string algorithm() const override { return m_ == 2 ? "winograd F(2,3)" : "winograd F(4,3)"; }

 private:
  struct Task {
    std::byte* workspace;
    int worker;
    std::int64_t first_tile;
    std::int64_t tiles;
    std::int64_t panel;
  };

  void transform_input(const Task& task, Inputs inputs) const {
    const auto* images = static_cast<const float*>(inputs[kActivationInput]);
    float* const transformed = transformed_.in(task.workspace, task.worker);
    transforms_.input(table_.fill(task.workspace, task.worker, images, task.first_tile, task.tiles), task.tiles,
                      product_.in_channels, {transformed, input_position_pitch_, tile_pitch_});
    const float** const rows = transformed_rows_.in(task.workspace, task.worker);
    for (std::int64_t tile = 0; tile < task.tiles; ++tile) rows[tile] = transformed + tile * tile_pitch_;
  }

  void multiply(const Task& task, const float* weights) const {
    const std::int64_t width = panels_.width(task.panel);
    const std::int64_t position_size = product_.in_channels * width;
    GemmBlock<float> block{.taps = {.pixels = transformed_rows_.in(task.workspace, task.worker), .count = 1},
                           .depth = product_.in_channels,
                           .weights = weights + weights_.offset(0, task.panel),
                           .out = {products_.in(task.workspace, task.worker), width, task.tiles, width},
                           .upcoming_size = position_size};
    for (std::int64_t position = 0; position < tiles_.taps(); ++position) {
      const float* const following = block.weights + position_size;
      block.upcoming = following == weights + weights_.size() ? weights : following;
      loops_.gemm(block);
      block.weights = following;
      block.taps.offset += input_position_pitch_;
      block.out.data += product_position_pitch_;
    }
  }

  void transform_output(const Task& task, Inputs inputs, float* output) const {
    const Size2 size = product_.grid.output;
    const std::int64_t pitch = product_.output_pitch;
    const std::int64_t width = panels_.width(task.panel);
    const std::int64_t column = panels_.first(task.panel);
    for (std::int64_t done = 0; done < task.tiles;) {
      const std::int64_t line = (task.first_tile + done) / tiles_.output.w;
      const std::int64_t left = (task.first_tile + done) % tiles_.output.w * m_;
      const std::int64_t top = line % tiles_.output.h * m_;
      const std::int64_t pixels = std::min((task.tiles - done) * m_, size.w - left);
      const std::int64_t row = (line / tiles_.output.h * size.h + top) * size.w + left;
      const WinogradOutput run{{output + row * pitch + column, pitch, pixels, panels_.columns(task.panel)},
                               std::min(m_, size.h - top),
                               size.w,
                               epilogue_.finish_at(inputs, row, column)};
      transforms_.output({products_.in(task.workspace, task.worker) + done * width, product_position_pitch_, width},
                         run);
      OutputBlock<float> block = run.first_row;
      for (std::int64_t y = 0; y < run.height; ++y) {
        block.data = run.first_row.data + y * size.w * pitch;
        epilogue_.apply_remaining(inputs, row + y * size.w, column, block);
      }
      done += ceil_div(pixels, m_);
    }
  }

  const WindowLoops<float>& loops_;
  const WinogradTransforms& transforms_;
  Product product_;
  std::int64_t m_;
  WindowGrid tiles_;
  Panels panels_;
  Epilogue<float> epilogue_;
  WorkspaceLayout workspace_;
  PackedWeights<float> weights_;
  int threads_;
  std::int64_t tile_pitch_;
  std::int64_t blocks_ = 1;
  std::int64_t input_position_pitch_ = 0;
  std::int64_t product_position_pitch_ = 0;
  WindowTable<float> table_;
  Scratch<float> transformed_;
  Scratch<float> products_;
  Scratch<const float*> transformed_rows_;
  Scratch<std::int64_t> transformed_block_;
};

/// Rough cycles of a convolution by F(m, 3), or directly for m = 1. It knows nothing of threads, so that results do
/// not depend on their number.
double estimated_cycles(const Product& product, std::int64_t m) {
  constexpr double weight_bytes_per_cycle = 10;
  constexpr double transform_cycles = 2;  // per vector and position
  const int lanes = window_loops<float>().lanes;
  const WindowGrid grid = m == 1 ? product.grid : tile_grid(product.grid, m);
  const auto in_vectors = static_cast<double>(ceil_div(product.in_channels, lanes));
  const auto out_vectors = static_cast<double>(ceil_div(product.out_channels, lanes));
  const double weight_vectors = static_cast<double>(grid.taps() * product.in_channels) * out_vectors;
  const double multiplying = weight_vectors * static_cast<double>(grid.count()) / 2;
  const double fetching = weight_vectors * lanes * sizeof(float) / weight_bytes_per_cycle;
  const double transforming =
      m == 1 ? 0 : static_cast<double>(grid.count() * grid.taps()) * (in_vectors + out_vectors) * transform_cycles;
  return std::max(multiplying, fetching) + transforming;
}

}  // namespace

std::unique_ptr<Kernel> prepare_winograd(const KernelRequest& request, const Product& product) {
  const Window& window = product.grid.window;
  if (request.outputs[0].dtype() != DType::f32 || product.groups != 1 || window.kernel != Size2(3) ||
      window.stride != Size2(1) || window.dilation != Size2(1)) {
    return nullptr;
  }
  const std::int64_t m = estimated_cycles(product, 4) < estimated_cycles(product, 2) ? 4 : 2;
  if (estimated_cycles(product, m) >= estimated_cycles(product, 1)) return nullptr;
  return std::make_unique<WinogradKernel>(request, product, m);
}

}  // namespace wick::cpu
