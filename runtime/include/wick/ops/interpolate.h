#pragma once

#include <wick/tensor.h>

#include <memory>
#include <vector>

namespace wick {

enum class InterpolateMode { nearest, nearest_exact, linear, bilinear = linear, bicubic, area };

struct InterpolateOptions {
  // One of these two, with an entry for each dimension after the channels, or one for all.
  std::vector<std::int64_t> size{};
  std::vector<double> scale_factor{};

  InterpolateMode mode = InterpolateMode::nearest;
  bool align_corners = false;
  bool antialias = false;
};

/// Resizes the dimensions of [N, C, ...] after the channels.
WICK_API Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

/// A sparse matrix that mixes the entries of one dimension: result `i` sums `weights[k]` times entry `sources[k]`, for
/// `k` from `starts[i]` up to `starts[i + 1]`.
struct Resampling {
  std::int64_t source_size = 0;
  std::vector<std::int64_t> starts{0};
  std::vector<std::int64_t> sources{};
  std::vector<double> weights{};

  std::int64_t size() const { return static_cast<std::int64_t>(starts.size()) - 1; }
};

/// Of the op "resample".
struct ResampleAttributes {
  std::size_t dim = 0;
  std::shared_ptr<const Resampling> matrix;
};

}  // namespace wick
