#include "direct.h"

#include <wick/parallel.h>

#include "loops.h"

namespace wick::cpu {
namespace {

/// Bytes of each column's weights that a block's rows run against before the next are touched. Each chunk is summed
/// apart, which bounds the rounding error.
constexpr std::int64_t kChunkBytes = 2048;

/// Bytes of input that a block may span.
constexpr std::int64_t kBlockBytes = 256 << 10;

/// With fewer rows per block, memory could not deliver the weights as fast as they are used.
constexpr std::int64_t kFewestRows = 48;
constexpr std::int64_t kMostRows = 96;  // of the widest panel, whose results then stay in L1 for the epilogue
constexpr std::int64_t kMostRowsAtOnce = 512;

/// A product of bf16 images in units of pairs.
Product in_pairs(Product product) {
  WindowGrid& grid = product.grid;
  for (std::int64_t* count :
       {&product.in_channels, &product.input_group_stride, &grid.image_stride, &grid.row_stride, &grid.pixel_stride})
    *count /= 2;
  return product;
}

template <class T>
GemmLoop<T> gemm_for(DType images) {
  if constexpr (std::is_same_v<T, float>) {
    if (images == DType::bf16) return pair_loops()->gemm;
  }
  return window_loops<T>().gemm;
}

template <class T>
typename PackedWeights<T>::Form form_for(DType images) {
  if constexpr (std::is_same_v<T, float>) {
    if (images == DType::bf16) return {.pair_rows = pair_loops()->pair_rows};
  }
  return {};
}

}  // namespace

template <class T>
DirectKernel<T>::DirectKernel(const KernelRequest& request, const Product& product, const Product& reading,
                              DType images)
    : loops_(window_loops<T>()),
      gemm_(gemm_for<T>(images)),
      product_(images == DType::bf16 ? in_pairs(reading) : reading),
      panels_(panels_for(product, loops_.lanes, loops_.panel_vectors, ceil_div(product.grid.count(), loops_.tile_rows),
                         product.useful_threads(request.threads))),
      epilogue_(request, product.column_dim),
      writer_(request, product, epilogue_),
      weights_(request, product, panels_, form_for<T>(images)),
      threads_(product.useful_threads(request.threads)) {
  constexpr std::int64_t element = sizeof(T);
  const WindowGrid& grid = product_.grid;
  const std::int64_t depth = product_.in_channels;
  const std::int64_t chunk = kChunkBytes / element;
  chunk_depth_ = even_part(depth, chunk);
  chunk_taps_ = even_part(grid.taps(), chunk_depth_ < depth ? 1 : chunk / chunk_depth_);

  const std::int64_t pixel_bytes = product_.adjacent_groups() * depth * element;
  const std::int64_t row_bytes =
      std::max<std::int64_t>(std::min(grid.taps(), grid.window.stride.area()) * pixel_bytes, 1);
  const std::int64_t narrowness = loops_.panel_vectors / ceil_div(product_.out_channels, loops_.lanes);
  const std::int64_t most_rows = kMostRows * std::max<std::int64_t>(narrowness, 1);
  const std::int64_t rows =
      std::min(std::clamp(kBlockBytes / row_bytes, kFewestRows, most_rows), WindowTable<T>::largest_run(grid));
  blocks_ = std::max<std::int64_t>((grid.count() + rows / 2) / rows, 1);
  // Weights that are packed for this run alone are best packed and used panel by panel.
  if (!weights_.is_kept() && grid.count() <= std::min(kMostRowsAtOnce, WindowTable<T>::largest_run(grid))) blocks_ = 1;
  const std::int64_t wanted_blocks = ceil_div(threads_, product_.groups * panels_.count);
  if (weights_.is_kept() || blocks_ > 1 || wanted_blocks > 1)
    blocks_ = balanced(blocks_, product_.groups * panels_.count, ceil_div(grid.count(), loops_.tile_rows), threads_);

  capacity_ = round_up(ceil_div(grid.count(), blocks_), loops_.tile_rows) + loops_.tile_rows;
  table_ = WindowTable<T>(grid, capacity_, product_.input_reach(), threads_, workspace_);
  weights_.reserve(workspace_, threads_, blocks_ <= wanted_blocks);
  partial_ = workspace_.add<T>(capacity_ * panels_.full_width, threads_);
  tabled_block_ = workspace_.add<std::int64_t>(1, threads_);
}

template <class T>
void DirectKernel<T>::run(const KernelContext& context, Inputs inputs, Outputs outputs) const {
  std::byte* const workspace = context.workspace;
  weights_.start_run(context, inputs);
  table_.set_padding(workspace, 0);
  for (int worker = 0; worker < threads_; ++worker) *tabled_block_.in(workspace, worker) = -1;

  const std::int64_t rows = product_.grid.count();
  const std::int64_t tiles = ceil_div(rows, loops_.tile_rows);
  const auto first_row = [&](std::int64_t block) { return std::min(rows, tiles * block / blocks_ * loops_.tile_rows); };
  const std::int64_t panels = product_.groups * panels_.count;
  parallel_for(threads_, blocks_ * panels, [&](std::int64_t task, int worker) {
    const std::int64_t block = task / panels;
    const std::int64_t group = task % panels / panels_.count;
    const std::int64_t panel = task % panels_.count;
    const std::int64_t row = first_row(block);
    const std::int64_t count = first_row(block + 1) - row;
    if (std::exchange(*tabled_block_.in(workspace, worker), block) != block) {
      const Images images = images_under(workspace, inputs, worker, row, count);
      table_.fill(workspace, worker, static_cast<const T*>(images.data), row, count,
                  images.skipped_bytes / std::int64_t{sizeof(T)});
    }

    const std::int64_t column = group * product_.output_group_stride + panels_.first(panel);
    const auto weights = weights_.get(workspace, inputs, worker, task % panels);
    T* const partial = partial_.in(workspace, worker);
    GemmBlock<T> whole{
        .taps = table_.taps(workspace, worker),
        .depth = product_.in_channels,
        .weights = weights.data,
        .out = writer_.target(outputs[0], row, column, {partial, panels_.width(panel), count, panels_.columns(panel)}),
        .finish = writer_.aimed(epilogue_.finish_at(inputs, row, column), outputs[0], row, column),
        .upcoming = weights.following,
        .upcoming_size = chunk_taps_ * chunk_depth_ * panels_.width((panel + 1) % panels_.count),
    };
    whole.taps.offset = group * product_.input_group_stride;
    Lookahead ahead;
    if (Lookahead::pays(product_)) {
      const auto share = Lookahead::share_of(product_, panels_.count, task % panels, row + count, count);
      if (reads_in_place())
        ahead.add_input(product_, product_.grid, static_cast<const T*>(inputs[kActivationInput]), share);
      ahead.add_results(product_, epilogue_, inputs, outputs[0], writer_.element_bytes(), 1, share);
    }
    accumulate(whole, partial, ahead);
    epilogue_.apply_remaining(inputs, row, column, whole.out);
    writer_.store(outputs[0], row, column, whole.out);
  });
}

template <class T>
void DirectKernel<T>::accumulate(const GemmBlock<T>& whole, T* partial, const Lookahead& ahead) const {
  const std::int64_t chunks =
      ceil_div(whole.taps.count, chunk_taps_) * (whole.depth == 0 ? 1 : ceil_div(whole.depth, chunk_depth_));
  const std::int64_t width = round_up(whole.out.columns, loops_.lanes);
  GemmBlock<T> chunk{.taps = whole.taps,
                     .may_step_doubly = product_.out_channels <= loops_.lanes,
                     .weights = whole.weights,
                     .out = {partial, width, whole.out.rows, width},
                     .is_raw = true};
  for (std::int64_t tap = 0, channel = 0, done = 0; tap < whole.taps.count; ++done) {
    chunk.ahead = ahead.share(done, chunks);
    chunk.taps.pixels = whole.taps.pixels + tap * whole.taps.tap_pitch;
    chunk.taps.count = std::min(chunk_taps_, whole.taps.count - tap);
    chunk.taps.offset = whole.taps.offset + channel;
    chunk.depth = std::min(chunk_depth_, whole.depth - channel);
    chunk.upcoming_size = chunk.taps.count * chunk.depth * width;
    const T* const following = chunk.weights + chunk.upcoming_size;
    chunk.upcoming = whole.upcoming != nullptr ? following : nullptr;
    channel += chunk.depth;
    if (channel == whole.depth) {
      channel = 0;
      tap += chunk.taps.count;
    }
    if (tap == whole.taps.count) {
      chunk.out = whole.out;
      chunk.finish = whole.finish;
      chunk.is_raw = false;
      chunk.upcoming = whole.upcoming;
      chunk.upcoming_size = whole.upcoming_size;
    }
    gemm_(chunk);
    chunk.weights = following;
    chunk.partial = partial;
  }
}

template class DirectKernel<float>;
template class DirectKernel<double>;

std::unique_ptr<Kernel> prepare_direct(const KernelRequest& request, const Product& product) {
  const DType images = request.inputs[kActivationInput].dtype();
  return make_floating_kernel<DirectKernel>(images, request, product, product, images);
}

}  // namespace wick::cpu
