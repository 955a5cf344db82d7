#pragma once

#include <wick/tensor.h>

#include <optional>

namespace wick {

struct AttentionOptions {
  /// Broadcasts to [..., L, S]: bool, true where a query may attend, or floating, added to the scores.
  Tensor attn_mask{};
  double dropout_p = 0;

  /// Whether query `i` sees only the keys up to `i`.
  bool is_causal = false;

  /// One over the square root of E, unless given.
  std::optional<double> scale{};

  /// Whether groups of the query's heads, in dimension -3, share one of the keys' and values'.
  bool enable_gqa = false;
};

/// Of the ops "attention" and "attention_backward", whose tensors are [batch, heads, length, features].
struct AttentionAttributes {
  double scale = 1;
  bool causal = false;
};

/// `softmax(query @ key.T * scale + mask) @ value`, for [..., L, E], [..., S, E] and [..., S, V]. Memory grows with L
/// and S but not with their product, in the backward pass too. A query that may attend to nothing gives zeros.
WICK_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                             const AttentionOptions& options = {});

/// The softmax above, as [..., L, S], after dropout.
WICK_API Tensor attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options = {});

}  // namespace wick
