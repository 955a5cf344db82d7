#pragma once

#include <wick/ops/pointwise.h>

// Losses element by element that take one pass, as do their gradients.
namespace wick {

Tensor squared_error(const Tensor& x, const Tensor& target);

/// For a `beta` above zero.
Tensor smooth_l1(const Tensor& x, const Tensor& target, double beta);

/// Binary cross entropy from logits.
Tensor logit_loss(const Tensor& x, const Tensor& target, const Operand& pos_weight);

}  // namespace wick
