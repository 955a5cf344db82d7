#pragma once

#include <wick/nn/normalization.h>

namespace wick::nn {

/// A training pass of `norm` on the statistics of all its group's ranks.
Tensor sync_batch_norm(const BatchNorm& norm, const Tensor& x, double momentum);

}  // namespace wick::nn
