#pragma once

#include "copy.h"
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

  std::int64_t bytes() const { return spec_.extent_bytes(); }

  /// The same sums, read from the copy.
  Product with_joined_rows(Product product) const;

  void fill(int threads, const void* input, std::byte* images) const;

 private:
  TensorSpec spec_;
  Size2 padding_;
  bool has_spare_channels_;
  StridedCopy copy_;
};

}  // namespace wick::cpu
