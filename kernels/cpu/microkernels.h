#pragma once

#include <wick/dtype.h>
#include <wick/kernels/formulas.h>

#include <cstdint>

// The seam between the drivers, which are built once and do all planning and threading, and the inner loops in isa/,
// which are built per instruction set. Only plain data cross it: an inline function shared by both sides could be
// linked from a variant that the machine cannot run. Pitches, steps and offsets count elements.
namespace wick::cpu {

/// What a product does to its sums while they are in registers: `relu((sum + bias) * scale + shift + residual)`. Null
/// parts are skipped; pointers are to the block's first row and column.
template <class T>
struct Finish {
  const T* bias = nullptr;
  const T* scale = nullptr;
  const T* shift = nullptr;
  const T* residual = nullptr;
  std::int64_t residual_pitch = 0;
  bool relu = false;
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

/// Multiplies rows of `taps.count * depth` values by one panel of packed weights.
template <class T>
struct GemmBlock {
  Taps<T> taps;
  std::int64_t depth = 0;

  /// [tap][depth][columns, rounded up to whole vectors].
  const T* weights = nullptr;

  /// Sums to continue from, laid out like `weights`' rows; or null.
  const T* partial = nullptr;

  OutputBlock<T> out;
  Finish<T> finish;

  /// The weights that come next, to be pulled into the cache at an even pace.
  const T* upcoming = nullptr;
  std::int64_t upcoming_size = 0;
};

/// Combines the taps of each window channel by channel.
template <class T>
struct ChannelwiseBlock {
  Taps<T> taps;

  /// Depthwise convolution: [tap][channels, rounded up to whole vectors]. Average pooling: a divisor per window.
  const T* factors = nullptr;

  OutputBlock<T> out;
  Finish<T> finish;
};

/// Tiles in Winograd's domain: channel `c` of position `p` of tile `t` is at `p * position_pitch + t * tile_pitch + c`.
struct WinogradTiles {
  float* data = nullptr;
  std::int64_t position_pitch = 0;
  std::int64_t tile_pitch = 0;
};

/// The pixels that adjacent tiles of one tile row cover.
struct WinogradOutput {
  OutputBlock<float> first_row;
  std::int64_t height = 0;
  std::int64_t image_width = 0;
  Finish<float> finish;
};

/// F(m x m, 3 x 3), which has (m + 2)^2 positions per tile.
struct WinogradTransforms {
  /// From [9][count] to [position][count], with `count` a whole number of vectors.
  void (*weights)(const float* taps, std::int64_t count, float* out, std::int64_t position_pitch);
  void (*input)(const Taps<float>& taps, std::int64_t tiles, std::int64_t channels, const WinogradTiles& out);
  void (*output)(const WinogradTiles& products, const WinogradOutput& out);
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

enum class Reduction { sum, max, min };
inline constexpr int kReductions = 3;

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

template <class T>
struct WindowLoops {
  int lanes;          ///< values per vector
  int panel_vectors;  ///< the widest panel
  int tile_rows;      ///< rows that `gemm` computes at once on such a panel
  void (*gemm)(const GemmBlock<T>&);
  void (*depthwise)(const ChannelwiseBlock<T>&);
  void (*max_pool)(const ChannelwiseBlock<T>&);
  void (*avg_pool)(const ChannelwiseBlock<T>&);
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
};

using CopyLoop = void (*)(const CopyBlock&);

/// The loops that are built for each instruction set.
struct Variant {
  ElementLoops<float> elements;
  WindowLoops<float> windows;
  WinogradTransforms winograd2;
  WinogradTransforms winograd4;
  CopyLoop from_f16;
  CopyLoop to_f16;
  CopyLoop from_bf16;
  CopyLoop to_bf16;
};

/// The loops that are built once, for the oldest instruction set.
struct PortableLoops {
  ElementLoops<double> f64_elements;
  ElementLoops<std::int64_t> i64_elements;
  WindowLoops<double> f64_windows;
  CopyLoop copy[kDTypes.size()][kDTypes.size()];  ///< [from][to]
};

extern const PortableLoops kPortableLoops;

}  // namespace wick::cpu
