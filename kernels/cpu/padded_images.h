#pragma once

#include "product.h"

namespace wick::cpu {

/// Whether a convolution has so few input channels that finding a tap's pixel would cost as much as multiplying it.
bool has_thin_input(const Shape& weight, const Conv2dOptions& options);

/// A copy of a thin input inside its padding. There, each row of the kernel covers one contiguous run of values, which
/// counts as a single tap.
class PaddedImages {
 public:
  /// Each pixel gets `channels` values of `dtype`, zeros after the input's own.
  PaddedImages(const TensorSpec& input, const Product& product, DType dtype, std::int64_t channels);

  /// Of all images together.
  std::int64_t lines() const { return spec_.shape[0] * spec_.shape[2]; }
  std::int64_t line_bytes() const { return spec_.shape[1] * spec_.shape[3] * size_of(spec_.dtype); }
  std::int64_t bytes() const { return lines() * line_bytes(); }

  /// The same sums, read from the copy.
  Product with_joined_rows(Product product) const;

  void fill(int threads, const void* input, std::byte* images) const;
  void fill_lines(const void* input, std::int64_t first, std::int64_t count, std::byte* out) const;

 private:
  TensorSpec input_;
  TensorSpec spec_;
  Size2 padding_;
  CopyLoop copy_;
};

}  // namespace wick::cpu
