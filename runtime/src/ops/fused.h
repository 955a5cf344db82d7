#pragma once

#include <wick/op.h>

// The ops that the compiler puts in place of others.
namespace wick {

extern const Op kAdd;
extern const Op kMul;
extern const Op kAttention;
/// From a tensor, a weight, a bias and a second tensor to the normalised sum of the two, and that sum.
extern const Op kAddLayerNorm;

}  // namespace wick
