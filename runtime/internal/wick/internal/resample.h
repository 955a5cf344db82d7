#pragma once

#include <wick/ops/interpolate.h>

namespace wick {

/// The triangle, or Keys' cubic with the slope `a` at 1.
double interpolation_filter(double distance, bool cubic, double a);

/// Mixes the entries of one dimension. The matrix is not checked.
Tensor resample(const Tensor& x, std::size_t dim, Resampling matrix);

}  // namespace wick
