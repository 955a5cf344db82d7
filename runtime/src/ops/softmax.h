#pragma once

#include <wick/ops/activation.h>

namespace wick {

Tensor softmax(const Tensor& x, const SoftmaxAttributes& attributes);

/// The gradient of the input, from that of the output `y`.
Tensor softmax_backward(const Tensor& grad, const Tensor& y, const SoftmaxAttributes& attributes);

}  // namespace wick
