#pragma once

#include <wick/layout.h>

// The floating-point operations of products, from shapes, at two per multiply-add. A bias is not counted.
namespace wick {

/// For [m, k] and [k, n].
WICK_API double mm_flop(const Shape& a, const Shape& b);
inline double addmm_flop(const Shape& /*addend*/, const Shape& a, const Shape& b) { return mm_flop(a, b); }

/// For [batch, m, k] and [batch, k, n].
WICK_API double bmm_flop(const Shape& a, const Shape& b);
inline double baddbmm_flop(const Shape& /*addend*/, const Shape& a, const Shape& b) { return bmm_flop(a, b); }

/// For a batch of any rank, and any groups.
WICK_API double conv_flop_count(const Shape& input, const Shape& weight, const Shape& output, bool transposed = false);

/// Each of the two gradients costs as much as the convolution.
inline double conv_backward_flop_count(const Shape& input, const Shape& weight, const Shape& output,
                                       bool transposed = false, bool for_input = true, bool for_weight = true) {
  return conv_flop_count(input, weight, output, transposed) * ((for_input ? 1 : 0) + (for_weight ? 1 : 0));
}

/// For [..., L, E], [..., S, E] and [..., S, V].
WICK_API double sdpa_flop_count(const Shape& query, const Shape& key, const Shape& value);

/// This includes computing the scores again.
WICK_API double sdpa_backward_flop_count(const Shape& query, const Shape& key, const Shape& value);

}  // namespace wick
