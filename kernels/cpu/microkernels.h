#pragma once

#include <wick/dtype.h>
#include <wick/kernels/formulas.h>
#include <wick/kernels/updates.h>

#include <cstddef>
#include <cstdint>

// The seam between the drivers, which are built once and do all planning and threading, and the inner loops in isa/,
// which are built per instruction set. Only plain data cross it: an inline function shared by both sides could be
// linked from a variant that the machine cannot run. Pitches, steps and offsets count elements.
namespace wick::cpu {

inline constexpr int kCacheLine = 64;

/// What a product does to its sums while they are in registers: `relu(silu((sum + bias) * scale + shift + residual))`.
/// Null parts are skipped; pointers are to the block's first row and column.
template <class T>
struct Finish {
  const T* bias = nullptr;
  const T* scale = nullptr;
  const T* shift = nullptr;
  const T* residual = nullptr;
  const BFloat16* narrow_residual = nullptr;  ///< in place of `residual`
  std::int64_t residual_pitch = 0;
  bool silu = false;             ///< only for f32, and not in `PairLoops`, which have a cheaper one
  bool adds_after_silu = false;  ///< moves `residual` out of it
  bool relu = false;
  bool caps_at_six = false;  ///< which makes that `relu6`

  // If not null, the results go here in place of the block.
  BFloat16* narrow_out = nullptr;
  std::int64_t narrow_pitch = 0;
};

/// The input pixels under a run of windows: tap `t` of window `i` starts at `pixels[t * tap_pitch + i] + offset`.
template <class T>
struct Taps {
  const T* const* pixels = nullptr;
  std::int64_t tap_pitch = 0;
  std::int64_t count = 0;
  std::int64_t offset = 0;
};

/// `rows` by `columns` results, the rows `pitch` apart.
template <class T>
struct OutputBlock {
  T* data = nullptr;
  std::int64_t pitch = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

/// Addresses in `kCount` cache lines, which lie `step` bytes apart.
struct LineGroup {
  static constexpr int kCount = 4;

  const std::byte* first;
  std::int64_t step;
};

struct Lines {
  const LineGroup* groups = nullptr;
  std::int64_t count = 0;
};

/// Where one of several products that are summed starts, in the matrix and among the rows of the weights.
struct Term {
  std::int64_t matrix_offset = 0;
  std::int64_t weights_row = 0;
};

/// Multiplies rows of `taps.count * depth` values by one panel of packed weights.
template <class T>
struct GemmBlock {
  Taps<T> taps;

  /// Evenly spaced rows, which take the place of `taps.pixels` if that is null.
  const T* matrix = nullptr;
  std::int64_t matrix_pitch = 0;
  const Term* terms = nullptr;  ///< one for each tap, or null if there is just one

  std::int64_t depth = 0;
  std::int64_t depth_step = 1;

  /// Lets a panel of one vector take two steps at once, for a `depth_step` of 1. As that rounds differently, it is not
  /// for panels that are narrow because of the number of threads.
  bool may_step_doubly = false;

  /// [tap][depth][columns, rounded up to whole vectors]. The rows lie side by side if their pitch is 0.
  const T* weights = nullptr;
  std::int64_t weights_pitch = 0;

  /// Sums to add, in rows of whole vectors that lie side by side; or null. They may lie in `out`.
  const T* partial = nullptr;

  OutputBlock<T> out;
  Finish<T> finish;
  bool is_raw = false;  ///< whether `out` takes the sums as they are, laid out like `partial`

  // The weights and the activations that come next, to be pulled into the cache at an even pace.
  const T* upcoming = nullptr;
  std::int64_t upcoming_size = 0;
  Lines ahead;
};

template <class T>
using GemmLoop = void (*)(const GemmBlock<T>&);

/// Combines the taps of each window channel by channel.
template <class T, class Source = T>
struct ChannelwiseBlock {
  Taps<Source> taps;

  /// Depthwise convolution: [tap][channels, rounded up to whole vectors]. Average pooling: a divisor per window.
  const T* factors = nullptr;

  OutputBlock<T> out;
  Finish<T> finish;

  /// Max pooling for training: the number of each result's tap, laid out like `out`.
  T* winners = nullptr;
};

template <class T, class Source = T>
using ChannelwiseLoop = void (*)(const ChannelwiseBlock<T, Source>&);

inline constexpr int kSlidingWindows = 8;

/// Depthwise convolutions of one line. The taps are the kernel's rows, and list the pixels of each column, as far as
/// whole multiples of `kSlidingWindows` windows reach.
template <class Source>
struct SlidingLoops {
  ChannelwiseLoop<float, Source> loops[3][2];  ///< [width 3, 5 or 7][stride 1 or 2]
};

/// Adds a pooling's gradients to the pixels under its windows.
template <class T>
struct SpreadBlock {
  Taps<T> taps;  ///< which are written to
  const T* grads = nullptr;
  const T* winners = nullptr;   ///< for max pooling, laid out like `grads`
  const T* divisors = nullptr;  ///< for average pooling, one per window
  std::int64_t pitch = 0;
  std::int64_t windows = 0;
  std::int64_t channels = 0;
};

/// Tiles in Winograd's domain: channel `c` of position `p` of tile `t` is at `p * position_pitch + t * tile_pitch + c`.
struct WinogradTiles {
  float* data = nullptr;
  std::int64_t position_pitch = 0;
  std::int64_t tile_pitch = 0;
  float* scales = nullptr;  ///< one for each tile, if it went through integers
};

/// The pixels that adjacent tiles of one tile row cover.
struct WinogradOutput {
  OutputBlock<float> first_row;
  std::int64_t height = 0;
  std::int64_t line_pitch = 0;
  std::int64_t image_width = 0;  ///< in the residual's rows
  Finish<float> finish;
};

template <class Source>
using WinogradReader = void (*)(const Taps<Source>& taps, std::int64_t tiles, std::int64_t channels,
                                const WinogradTiles& out);

using WinogradWriter = void (*)(const WinogradTiles& products, const WinogradOutput& out);

/// The transforms of tiles of pixels: of m + 2 squared inputs, and of the gradients of m squared outputs.
template <class Source>
struct WinogradReaders {
  WinogradReader<Source> input;
  WinogradReader<Source> output_gradient;
};

/// From nine matrices, whose rows of whole vectors lie `pitch` apart, to one for each position.
template <class T>
using WeightTransform = void (*)(const T* const* taps, std::int64_t pitch, const OutputBlock<T>& out,
                                 std::int64_t position_pitch);

/// F(m x m, 3 x 3), which has (m + 2)^2 positions per tile.
struct WinogradTransforms {
  WeightTransform<float> weights;
  WinogradReaders<float> readers;
  WinogradWriter output;

  /// From [position][count] to [9][count].
  void (*weight_gradient)(const float* sums, std::int64_t position_pitch, std::int64_t count, float* taps);
};

/// A 3x3 kernel at stride 2, for tiles of 4x4 results. Along each axis the even inputs meet two taps, as F(4, 2), and
/// the odd ones the third. So a tile has 9x9 inputs, which meet 6x6 weights and add up to 5x5 sums.
struct StridedWinogradTransforms {
  WeightTransform<float> weights;
  WinogradReader<float> input;
  WinogradWriter output;
};

inline constexpr int kCompactTiles = 4;
inline constexpr int kCompactDepth = 32;

/// The products of F(4, 3) for that many tiles and input channels, and one vector of output channels.
struct CompactBlock {
  const float* inputs = nullptr;   ///< [position][tile][channel]
  const float* weights = nullptr;  ///< [channel][tap][lane], not transformed
  float* products = nullptr;       ///< [position][tile][lane]
  std::int64_t position_pitch = 0;
  bool starts = false;  ///< or else adds to the products
};

/// Null where the instruction set does not suit them.
struct CompactWinogradLoops {
  WeightTransform<float> weights;
  void (*products)(const CompactBlock&);
};

/// From [position][depth][width] to pairs of 16-bit integers; a row of scales ends each position.
template <class T>
using WeightQuantizer = void (*)(const T* in, std::int64_t depth, std::int64_t width, T* out);

struct QuantizedWinogradTransforms {
  WeightQuantizer<float> weights;
  WinogradReader<BFloat16> input;
};

/// An operand of a pointwise loop.
template <class T>
struct InputBlock {
  const T* data = nullptr;
  std::int64_t pitch = 0;
  bool one_per_row = false;  ///< whether each row's first value stands for all its columns
};

template <class T>
using PointwiseLoop = void (*)(const InputBlock<T>* inputs, const OutputBlock<T>& out);

enum class Reduction { sum, product, max, min };
inline constexpr int kReductions = 4;

template <class T>
struct ReductionBlock {
  const T* data = nullptr;
  std::int64_t pitch = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  T* out = nullptr;
  std::int64_t out_step = 1;
};

template <class T>
struct ElementLoops {
  PointwiseLoop<T> pointwise[formulas::kCount];  ///< null where a formula has no form for `T`
  void (*reduce_each_row[kReductions])(const ReductionBlock<T>&);
  void (*reduce_each_column[kReductions])(const ReductionBlock<T>&);  ///< ignores `out_step`
};

/// Sums `weights` and `weights * (x - center)` over each row or each column. Null weights stand for `x - center`.
template <class T>
struct CenteredSumsBlock {
  const T* weights = nullptr;
  const T* x = nullptr;
  std::int64_t pitch = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  // One for each row, `step` apart, or side by side for each column.
  const T* centers = nullptr;
  T* sums = nullptr;
  T* products = nullptr;
  std::int64_t step = 1;
};

/// All rows are laid out like `out`, which may be either input.
template <class T>
struct SoftmaxBlock {
  const T* values = nullptr;  ///< going backward, the forward results
  const T* grads = nullptr;
  OutputBlock<T> out;
  bool logarithm = false;
  bool allows_masked_rows = false;
};

/// All rows are laid out like `out`.
template <class T>
struct LayerNormBlock {
  const T* x = nullptr;
  const T* weight = nullptr;
  const T* bias = nullptr;
  OutputBlock<T> out;
  T eps = 0;
  bool centers = true;

  // Going backward; the last two are added to.
  const T* grads = nullptr;
  T* weight_grad = nullptr;
  T* bias_grad = nullptr;
};

/// Row `i` of `out` is a weighted sum of rows of `in`, as `Resampling` describes; both have one pitch.
template <class T>
struct ResampleBlock {
  const T* in = nullptr;
  const std::int64_t* starts = nullptr;
  const std::int64_t* sources = nullptr;
  const T* weights = nullptr;
  OutputBlock<T> out;
  bool has_one_source_each = false;
};

/// A parameter, then its state; null past the end of that.
template <class T>
struct UpdateBlock {
  const T* grad = nullptr;
  const T* before[1 + formulas::kMaxState] = {};
  T* after[1 + formulas::kMaxState] = {};
  std::int64_t count = 0;
};

template <class T, class Settings>
using UpdateLoop = void (*)(const Settings&, const UpdateBlock<T>&);

template <class T>
struct RowLoops {
  void (*centered_sums_of_rows)(const CenteredSumsBlock<T>&);
  void (*centered_sums_of_columns)(const CenteredSumsBlock<T>&);
  void (*softmax)(const SoftmaxBlock<T>&);
  void (*softmax_backward)(const SoftmaxBlock<T>&);
  void (*layer_norm)(const LayerNormBlock<T>&);
  void (*layer_norm_backward)(const LayerNormBlock<T>&);
  void (*resample)(const ResampleBlock<T>&);
  UpdateLoop<T, SgdUpdate> sgd;
  UpdateLoop<T, AdamUpdate> adam;
  UpdateLoop<T, RmspropUpdate> rmsprop;
};

template <class T>
struct WindowLoops {
  int lanes;          ///< values per vector
  int panel_vectors;  ///< the widest panel
  int tile_rows;      ///< rows that `gemm` computes at once on such a panel
  GemmLoop<T> gemm;
  void (*depthwise)(const ChannelwiseBlock<T>&);
  void (*max_pool)(const ChannelwiseBlock<T>&);
  void (*max_pool_with_winners)(const ChannelwiseBlock<T>&);
  void (*avg_pool)(const ChannelwiseBlock<T>&);
  void (*spread)(const SpreadBlock<T>&);

  /// Makes each window a row of `out`: `channels` values from each tap, and zeros for up to a vector after the last.
  void (*gather)(const Taps<T>& taps, std::int64_t channels, const OutputBlock<T>& out);

  /// Adds to `sums`, of [tap][channel], each window's pixels times its one gradient.
  void (*correlate)(const Taps<T>& taps, const Taps<T>& grads, std::int64_t windows, const OutputBlock<T>& sums);
};

/// A copy between two strided matrices of any dtypes.
struct CopyBlock {
  const void* in = nullptr;
  std::int64_t in_pitch = 0;
  std::int64_t in_step = 0;
  void* out = nullptr;
  std::int64_t out_pitch = 0;
  std::int64_t out_step = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  bool may_zero_gaps = false;  ///< between the elements of `out`
};

using CopyLoop = void (*)(const CopyBlock&);

struct CopyLoops {
  CopyLoop between[kDTypes.size()][kDTypes.size()];  ///< [from][to]
};

struct LogicalLoops {
  PointwiseLoop<bool> of[formulas::kCount];  ///< null but for the bitwise formulas
};

/// The loops that are built for each instruction set.
struct Variant {
  ElementLoops<float> elements;
  ElementLoops<double> f64_elements;
  ElementLoops<std::int64_t> i64_elements;
  LogicalLoops logical;
  RowLoops<float> rows;
  RowLoops<double> f64_rows;
  WindowLoops<float> windows;
  WindowLoops<double> f64_windows;
  SlidingLoops<float> sliding;
  WinogradTransforms winograd2;
  WinogradTransforms winograd4;
  StridedWinogradTransforms strided_winograd;
  CompactWinogradLoops compact_winograd;
  CopyLoops copy;

  /// Four words for each block of the stream.
  void (*philox)(std::uint64_t seed, std::uint64_t first_block, std::int64_t blocks, std::uint32_t* words);

  /// Turns pairs of uniform numbers into normal ones. There is room for whole multiples of 32.
  void (*to_normal)(float* values, std::int64_t count, float mean, float deviation);

  bool (*has_new_nonfinite)(const float* averages, const float* values, std::int64_t size);
  void (*blend)(float* averages, const float* values, std::int64_t size, float weight);

  /// Returns the largest finite magnitude.
  float (*to_half)(const float* source, Half* target, std::int64_t size);
};

/// The loops of processors with a bf16 dot product. A pair of bf16 numbers passes for one `float`, so its GEMM has
/// the same shape as the f32 one, at half the depth.
struct PairLoops {
  GemmLoop<float> gemm;

  /// Makes one row of pairs from each two rows of whole vectors, whose values are exact in bf16.
  void (*pair_rows)(const float* in, std::int64_t pitch, std::int64_t rows, std::int64_t width, float* out);

  /// As `WindowLoops::gather`, with one row of pairs for each two windows.
  void (*gather)(const Taps<BFloat16>& taps, std::int64_t channels, const OutputBlock<float>& out);

  ChannelwiseLoop<float, BFloat16> depthwise;
  SlidingLoops<BFloat16> sliding;

  /// From contiguous rows of f32 to bf16. Like the dot product, it takes subnormal numbers for zero.
  CopyLoop narrow;
  CopyLoop narrow_silu;  ///< applies SiLU on the way

  WinogradReaders<BFloat16> winograd2;
  WinogradReaders<BFloat16> winograd4;

  /// On pairs of 16-bit integers.
  GemmLoop<float> integer_gemm;
  QuantizedWinogradTransforms quantized2;
  QuantizedWinogradTransforms quantized4;
};

}  // namespace wick::cpu
