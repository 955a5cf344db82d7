#include <wick/parallel.h>

#include <utility>

#include "epilogue.h"
#include "lookahead.h"
#include "packed_weights.h"
#include "result_writer.h"
#include "winograd_tiles.h"

namespace wick::cpu {
namespace {

/// Bytes of transformed input that a block of tiles may take.
constexpr std::int64_t kBlockBytes = 256 << 10;

/// Weights up to this size stay in L2 from block to block; larger ones are fetched anew for each.
constexpr std::int64_t kResidentWeightBytes = 600 << 10;

constexpr std::int64_t kResidentTiles = 12;
constexpr std::int64_t kStreamedTiles = 24;

/// Up to this many tiles make one block if the weights are transformed on each run: then that happens panel by panel.
constexpr std::int64_t kMostTilesAtOnce = 96;

/// The transforms magnify a sum's rounding, so longer ones are made in parts. A part's weights then also fit L1.
constexpr std::int64_t kLongestSum = 128;

constexpr std::int64_t kCompactBlockSize = 36 * kCompactTiles * kCompactDepth;

/// How a tile's inputs and weights make its sums. Each count is along one axis.
template <class Source>
struct Scheme {
  std::int64_t results;
  std::int64_t sums;
  std::int64_t weights;
  WeightTransform<float> transform_weights;
  WinogradReader<Source> transform_input;
  WinogradWriter transform_output;
  const char* name;
  GemmLoop<float> gemm = window_loops<float>().gemm;
  WeightQuantizer<float> quantize = nullptr;
  void (*compact_products)(const CompactBlock&) = nullptr;  ///< in place of `gemm`

  bool is_compact() const { return compact_products != nullptr; }
  bool is_strided() const { return weights > sums; }

  /// The positions of the inputs and the weights whose products add up to a sum.
  FixedVector<Term, 2> terms(std::int64_t sum) const {
    if (!is_strided()) return {{sum, sum}};
    if (sum == results) return {{sum, sum + 1}};
    return {{sum, sum + 1}, {sums + sum, 0}};
  }
};

/// Thin layers spend their time in the transforms, very deep ones would leave the integers too few bits, and finding
/// the weights' scales takes too long to do on each run.
bool multiplies_integers(const Product& product, DType dtype, bool transforms_weights_each_run) {
  return dtype == DType::bf16 && !transforms_weights_each_run && product.in_channels >= 16 &&
         product.in_channels <= 1024;
}

template <class Source>
Scheme<Source> scheme_of(const KernelRequest& request, const Product& product, std::int64_t m) {
  const WinogradTransforms& plain = winograd_transforms(m);
  if constexpr (std::is_same_v<Source, float>) {
    const StridedWinogradTransforms& strided = current_variant().strided_winograd;
    if (product.grid.window.stride.h == 2)
      return {4, 5, 6, strided.weights, strided.input, strided.output, "winograd F(4,2), strided"};
  } else if (multiplies_integers(product, DType::bf16, !has_lasting_weights(request))) {
    const QuantizedWinogradTransforms& quantized = m == 2 ? pair_loops()->quantized2 : pair_loops()->quantized4;
    return {m,
            m + 2,
            m + 2,
            plain.weights,
            quantized.input,
            plain.output,
            m == 2 ? "winograd F(2,3), i16" : "winograd F(4,3), i16",
            pair_loops()->integer_gemm,
            quantized.weights};
  }
  return {m,
          m + 2,
          m + 2,
          plain.weights,
          winograd_readers<Source>(m).input,
          plain.output,
          m == 2 ? "winograd F(2,3)" : "winograd F(4,3)"};
}

Scheme<float> compact_scheme() {
  const WinogradTransforms& plain = winograd_transforms(4);
  const CompactWinogradLoops& compact = current_variant().compact_winograd;
  Scheme<float> scheme{4, 6, 3, compact.weights, plain.readers.input, plain.output, "winograd F(4,3), compact"};
  scheme.compact_products = compact.products;
  return scheme;
}

/// A task is one group's block of tiles against one panel of weights: a GEMM for each position, then the output
/// transform. A worker transforms a block's input once for all the panels that it takes, into its own cache.
template <class Source>
class WinogradKernel final : public Kernel {
 public:
  WinogradKernel(const KernelRequest& request, const Product& product, const Scheme<Source>& scheme)
      : loops_(window_loops<float>()),
        scheme_(scheme),
        product_(product),
        tiles_(tile_grid(product.grid, scheme_.results)),
        panels_(panels_for(product, loops_.lanes, scheme.is_compact() ? 1 : loops_.panel_vectors,
                           ceil_div(tiles_.count(), loops_.tile_rows), product.useful_threads(request.threads))),
        epilogue_(request, product.column_dim),
        writer_(request, product, epilogue_),
        weights_(request, product, panels_,
                 {scheme_.transform_weights, scheme_.weights * scheme_.weights,
                  tiles_.count() * tiles_.taps() / (scheme_.weights * scheme_.weights), nullptr, scheme_.quantize,
                  scheme_.is_compact()}),
        threads_(product.useful_threads(request.threads)),
        depth_(product.in_channels / (is_quantized() ? 2 : 1)),
        weight_rows_(depth_ + (is_quantized() ? 1 : 0)),
        tile_pitch_(round_up(depth_, loops_.lanes)) {
    constexpr std::int64_t element = sizeof(float);
    const bool resident = weights_.size() * element <= kResidentWeightBytes;
    // With one panel, each position's products can replace the inputs of the one before, which are still in L1.
    const bool multiplies_in_place = panels_.count == 1 && !scheme_.is_strided() && !scheme_.is_compact();
    const std::int64_t sums = scheme_.sums * scheme_.sums;
    const std::int64_t input_width = multiplies_in_place ? std::max(tile_pitch_, panels_.full_width) : tile_pitch_;
    const std::int64_t tile_values =
        tiles_.taps() * input_width + (multiplies_in_place ? 0 : sums * panels_.full_width);
    const std::int64_t fitting = kBlockBytes / (tiles_.taps() * tile_pitch_ * element);
    const std::int64_t per_block =
        resident ? std::clamp<std::int64_t>(kBlockBytes / (tile_values * element) / 12 * 12, kResidentTiles, 48)
                 : std::clamp<std::int64_t>(fitting, kStreamedTiles, 48);
    blocks_ = std::max<std::int64_t>((tiles_.count() + per_block / 2) / per_block, 1);
    if (!weights_.is_kept() && !resident && tiles_.count() <= kMostTilesAtOnce) blocks_ = 1;
    blocks_ = balanced(blocks_, product.groups * panels_.count, ceil_div(tiles_.count(), loops_.tile_rows), threads_);
    if (scheme_.is_compact()) blocks_ = 1;

    const std::int64_t capacity = round_up(ceil_div(tiles_.count(), blocks_), loops_.tile_rows) + loops_.tile_rows;
    input_position_pitch_ = capacity * input_width + kPositionSkew;
    product_position_pitch_ =
        multiplies_in_place ? input_position_pitch_ : capacity * panels_.full_width + kPositionSkew;
    table_ = WindowTable<Source>(tiles_, capacity, product.input_reach(), threads_, workspace_);
    first_input_ = (multiplies_in_place ? 1 : sums) * product_position_pitch_;
    positions_ = workspace_.add<float>(first_input_ + tiles_.taps() * input_position_pitch_, threads_);
    weights_.reserve(workspace_, threads_, blocks_ == 1);
    if (writer_.needs_scratch())
      results_ = workspace_.add<float>(capacity * scheme_.results * scheme_.results * panels_.full_width, threads_);
    transformed_block_ = workspace_.add<std::int64_t>(1, threads_);
    if (is_quantized()) scales_ = workspace_.add<float>(capacity, threads_);
    if (!scheme_.is_compact()) list_terms();
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    std::byte* const workspace = context.workspace;
    weights_.start_run(context, inputs);
    table_.set_padding(workspace, Source{});
    for (int worker = 0; worker < threads_; ++worker) *transformed_block_.in(workspace, worker) = -1;

    const std::int64_t units = ceil_div(tiles_.count(), loops_.tile_rows);
    const auto first_tile = [&](std::int64_t block) {
      return std::min(tiles_.count(), units * block / blocks_ * loops_.tile_rows);
    };
    parallel_for(threads_, blocks_ * product_.groups * panels_.count, [&](std::int64_t index, int worker) {
      const std::int64_t part = index / panels_.count;
      const std::int64_t block = part / product_.groups;
      const Task task{workspace,
                      worker,
                      first_tile(block),
                      first_tile(block + 1) - first_tile(block),
                      part % product_.groups,
                      index % panels_.count};
      const std::int64_t held = std::exchange(*transformed_block_.in(workspace, worker), part);
      if (held < 0 || held / product_.groups != block)
        table_.fill(workspace, worker, static_cast<const Source*>(inputs[kActivationInput]), task.first_tile,
                    task.tiles);
      if (held != part) transform_input(task);
      const auto weights = weights_.get(workspace, inputs, worker, task.group * panels_.count + task.panel);
      Lookahead ahead;
      if (Lookahead::pays(product_)) look_ahead(task, inputs, outputs[0], ahead);
      scheme_.is_compact() ? multiply_compact(task, weights.data) : multiply(task, weights, ahead);
      transform_output(task, inputs, outputs[0]);
    });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return epilogue_.can_overwrite(input); }
  std::string algorithm() const override { return scheme_.name; }

 private:
  struct Task {
    std::byte* workspace;
    int worker;
    std::int64_t first_tile;
    std::int64_t tiles;
    std::int64_t group;
    std::int64_t panel;
  };

  /// Terms of one sum that are added up at once.
  struct Part {
    std::int64_t sum;
    std::int64_t first_term;
    std::int64_t terms;
    bool starts;
  };

  std::int64_t first_column(const Task& task) const {
    return task.group * product_.output_group_stride + panels_.first(task.panel);
  }

  float* products_of(const Task& task) const { return positions_.in(task.workspace, task.worker); }
  float* inputs_of(const Task& task) const { return products_of(task) + first_input_; }

  bool is_quantized() const { return scheme_.quantize != nullptr; }
  float* scales_of(const Task& task, std::int64_t tile) const {
    return is_quantized() ? scales_.in(task.workspace, task.worker) + tile : nullptr;
  }

  void list_terms() {
    // Integers add up exactly.
    piece_ = depth_;
    for (std::int64_t pieces = ceil_div(depth_, kLongestSum);
         !is_quantized() && piece_ > kLongestSum && pieces <= depth_ / 32; ++pieces) {
      if (depth_ % pieces == 0) piece_ = depth_ / pieces;
    }
    const std::int64_t terms_at_once = std::max<std::int64_t>(kLongestSum / std::max<std::int64_t>(piece_, 1), 1);
    for (std::int64_t sum = 0; sum < scheme_.sums * scheme_.sums; ++sum) {
      parts_.push_back({sum, std::ssize(terms_), 0, true});
      for (const Term& y : scheme_.terms(sum / scheme_.sums)) {
        for (const Term& x : scheme_.terms(sum % scheme_.sums)) {
          for (std::int64_t channel = 0; channel < depth_; channel += piece_) {
            if (parts_.back().terms == terms_at_once) parts_.push_back({sum, std::ssize(terms_), 0, false});
            ++parts_.back().terms;
            terms_.push_back(
                {(y.matrix_offset * tiles_.window.kernel.w + x.matrix_offset) * input_position_pitch_ + channel,
                 (y.weights_row * scheme_.weights + x.weights_row) * weight_rows_ + channel});
          }
        }
      }
    }
  }

  /// The task's share of the next block's input and results; a block's only task has time to fetch its own results.
  void look_ahead(const Task& task, Inputs inputs, const void* output, Lookahead& ahead) const {
    const auto next = Lookahead::share_of(product_, panels_.count, task.group * panels_.count + task.panel,
                                          task.first_tile + task.tiles, task.tiles);
    const bool is_alone = product_.groups * panels_.count == 1;
    ahead.add_results(product_, epilogue_, inputs, output, writer_.element_bytes(), scheme_.results,
                      is_alone ? Lookahead::Share{task.first_tile, task.tiles, 0, 1} : next);
    ahead.add_input(product_, tiles_, static_cast<const Source*>(inputs[kActivationInput]), next);
  }

  /// Calls `body(first channel, first tile, transformed inputs)` for each `CompactBlock`, in the order of their memory.
  template <class Body>
  void for_each_compact_block(const Task& task, const Body& body) const {
    float* inputs = inputs_of(task);
    for (std::int64_t channel = 0; channel < depth_; channel += kCompactDepth) {
      for (std::int64_t tile = 0; tile < task.tiles; tile += kCompactTiles, inputs += kCompactBlockSize)
        body(channel, tile, inputs);
    }
  }

  void transform_input(const Task& task) const {
    Taps<Source> taps = table_.taps(task.workspace, task.worker);
    taps.offset = task.group * product_.input_group_stride;
    if (!scheme_.is_compact()) {
      return scheme_.transform_input(taps, task.tiles, product_.in_channels,
                                     {inputs_of(task), input_position_pitch_, tile_pitch_, scales_of(task, 0)});
    }
    for_each_compact_block(task, [&](std::int64_t channel, std::int64_t tile, float* transformed) {
      const std::int64_t tiles = std::min<std::int64_t>(kCompactTiles, task.tiles - tile);
      if (tiles < kCompactTiles) std::fill_n(transformed, kCompactBlockSize, 0.0F);
      scheme_.transform_input({taps.pixels + tile, taps.tap_pitch, taps.count, taps.offset + channel}, tiles,
                              kCompactDepth, {transformed, kCompactTiles * kCompactDepth, kCompactDepth});
    });
  }

  void multiply_compact(const Task& task, const float* weights) const {
    for_each_compact_block(task, [&](std::int64_t channel, std::int64_t tile, const float* transformed) {
      scheme_.compact_products({transformed, weights + channel * 9 * loops_.lanes,
                                products_of(task) + tile * loops_.lanes, product_position_pitch_, channel == 0});
    });
  }

  void multiply(const Task& task, const PackedWeights<float>::Panel& weights, const Lookahead& ahead) const {
    const std::int64_t width = panels_.width(task.panel);
    const std::int64_t position_size = weight_rows_ * width;
    const std::int64_t positions = scheme_.weights * scheme_.weights;
    // The first sum of a strided tile takes weights from the first two rows.
    const std::int64_t lead = scheme_.is_strided() ? scheme_.weights + 2 : 1;
    GemmBlock<float> block{.matrix = inputs_of(task),
                           .matrix_pitch = tile_pitch_,
                           .depth = piece_,
                           .may_step_doubly = product_.out_channels <= loops_.lanes,
                           .weights = weights.data,
                           .is_raw = !is_quantized()};
    // What is fetched keeps pace with the terms.
    const std::int64_t term_size = positions * position_size / std::max<std::int64_t>(std::ssize(terms_), 1);
    for (const Part& part : parts_) {
      const std::int64_t fetched = lead * position_size + part.first_term * term_size;
      const std::int64_t beyond = fetched - positions * position_size;
      if (weights.following != nullptr)
        block.upcoming = beyond < 0 ? weights.data + fetched : weights.following + beyond;
      block.upcoming_size = part.terms * term_size;
      block.ahead = ahead.share(&part - parts_.data(), std::ssize(parts_));
      block.taps.count = part.terms;
      block.terms = terms_.data() + part.first_term;
      block.out = {products_of(task) + part.sum * product_position_pitch_, width, task.tiles, width};
      block.partial = part.starts ? nullptr : block.out.data;
      if (is_quantized()) block.finish.scale = weights.data + part.sum * position_size + depth_ * width;
      scheme_.gemm(block);
    }
  }

  void transform_output(const Task& task, Inputs inputs, void* output) const {
    const Size2 size = product_.grid.output;
    const std::int64_t width = panels_.width(task.panel);
    const std::int64_t column = first_column(task);
    for (std::int64_t done = 0; done < task.tiles;) {
      const std::int64_t line = (task.first_tile + done) / tiles_.output.w;
      const std::int64_t left = (task.first_tile + done) % tiles_.output.w * scheme_.results;
      const std::int64_t top = line % tiles_.output.h * scheme_.results;
      const std::int64_t pixels = std::min((task.tiles - done) * scheme_.results, size.w - left);
      const std::int64_t row = (line / tiles_.output.h * size.h + top) * size.w + left;
      OutputBlock<float> block = writer_.target(
          output, row, column, {results_.in(task.workspace, task.worker), width, pixels, panels_.columns(task.panel)});
      const WinogradOutput run{block, std::min(scheme_.results, size.h - top),
                               (writer_.needs_scratch() ? pixels : size.w) * block.pitch, size.w,
                               writer_.aimed(epilogue_.finish_at(inputs, row, column), output, row, column)};
      scheme_.transform_output(
          {products_of(task) + done * width, product_position_pitch_, width, scales_of(task, done)}, run);
      for (std::int64_t y = 0; y < run.height; ++y) {
        block.data = run.first_row.data + y * run.line_pitch;
        epilogue_.apply_remaining(inputs, row + y * size.w, column, block);
        writer_.store(output, row + y * size.w, column, block);
      }
      done += ceil_div(pixels, scheme_.results);
    }
  }

  const WindowLoops<float>& loops_;
  Scheme<Source> scheme_;
  Product product_;
  WindowGrid tiles_;
  Panels panels_;
  Epilogue<float> epilogue_;
  ResultWriter<float> writer_;
  WorkspaceLayout workspace_;
  PackedWeights<float> weights_;
  int threads_;
  std::int64_t depth_;
  std::int64_t weight_rows_;  ///< of one position
  std::int64_t tile_pitch_;
  std::int64_t blocks_ = 1;
  std::int64_t input_position_pitch_ = 0;
  std::int64_t product_position_pitch_ = 0;
  std::int64_t piece_ = 0;  ///< the depth of each term
  std::vector<Term> terms_;
  std::vector<Part> parts_;
  WindowTable<Source> table_;
  Scratch<float> positions_;  ///< the products, and from `first_input_` on the transformed inputs
  std::int64_t first_input_ = 0;
  Scratch<float> results_;
  Scratch<float> scales_;
  Scratch<std::int64_t> transformed_block_;
};

/// Rough cycles of a convolution by F(m, 3), or directly for m = 1.
double estimated_cycles(const Product& product, std::int64_t m, DType dtype, bool transforms_weights) {
  constexpr double weight_bytes_per_cycle = 10;
  constexpr double transform_cycles = 3;  // per vector and position
  constexpr double steps_around_sum = 4;  // what starting and storing a position's sums is worth
  const int lanes = window_loops<float>().lanes;
  const WindowGrid grid = m == 1 ? product.grid : tile_grid(product.grid, m);
  const auto windows = static_cast<double>(grid.count());
  const auto taps = static_cast<double>(grid.taps());
  const auto in_vectors = static_cast<double>(ceil_div(product.in_channels, lanes));
  const auto out_vectors = static_cast<double>(ceil_div(product.out_channels, lanes));
  const double per_word =
      (m == 1 ? dtype == DType::bf16 : multiplies_integers(product, dtype, transforms_weights)) ? 2 : 1;
  const double depth = static_cast<double>(product.in_channels) / per_word;
  const double multiplying = windows * taps * (m == 1 ? depth : depth + steps_around_sum) * out_vectors / 2;
  const double weights = m == 1 ? taps : static_cast<double>((m + 2) * (m + 2));
  const double fetching = weights * depth * out_vectors * lanes * sizeof(float) / weight_bytes_per_cycle;
  const double transforming = m == 1 ? 0 : windows * (taps * in_vectors + weights * out_vectors) * transform_cycles;
  // Strided tiles are so large that they compete with the weights for the way into the cache, and deep ones for room.
  if (taps > weights) return multiplying * (product.in_channels >= 64 ? 1.2 : 1) + fetching + transforming;
  return (transforms_weights ? multiplying + fetching : std::max(multiplying, fetching)) + transforming;
}

/// F(2, 3) is chosen for having fewer weights than F(4, 3). The compact form has fewer still, and needs 38 instructions
/// for 24 products.
bool prefers_compact(const KernelRequest& request, const Product& product) {
  const std::int64_t tiles = round_up(tile_grid(product.grid, 4).count(), kCompactTiles);
  return current_variant().compact_winograd.products != nullptr && has_lasting_weights(request) &&
         product.in_channels % kCompactDepth == 0 &&
         tiles * 36 * product.in_channels * std::int64_t{sizeof(float)} <= kResidentWeightBytes &&
         tiles * 36 * 38 < tile_grid(product.grid, 2).count() * 16 * 24;
}

}  // namespace

std::int64_t choose_tile_size(const Product& product, DType dtype, bool transforms_weights_each_run, int candidate) {
  const Window& window = product.grid.window;
  if (dtype == DType::f64 || window.kernel != Size2(3) || window.dilation != Size2(1) ||
      (window.stride != Size2(1) && (window.stride != Size2(2) || dtype != DType::f32)))
    return 1;
  const auto cycles = [&](std::int64_t m) { return estimated_cycles(product, m, dtype, transforms_weights_each_run); };
  std::array sizes = kTileSizes;
  if (window.stride.h == 2) std::replace(sizes.begin(), sizes.end(), 2, 4);
  std::sort(sizes.begin(), sizes.end(),
            [&](std::int64_t a, std::int64_t b) { return std::pair(cycles(a), a) < std::pair(cycles(b), b); });
  return sizes.at(candidate);
}

std::unique_ptr<Kernel> prepare_winograd(const KernelRequest& request, const Product& product) {
  const DType dtype = request.inputs[kActivationInput].dtype();
  const std::int64_t m = choose_tile_size(product, dtype, !has_lasting_weights(request), request.candidate);
  if (m == 1) return nullptr;
  if (dtype == DType::bf16)
    return std::make_unique<WinogradKernel<BFloat16>>(request, product, scheme_of<BFloat16>(request, product, m));
  return std::make_unique<WinogradKernel<float>>(
      request, product,
      m == 2 && prefers_compact(request, product) ? compact_scheme() : scheme_of<float>(request, product, m));
}

}  // namespace wick::cpu
