#pragma once

#include <wick/nn/layers.h>
#include <wick/nn/normalization.h>

namespace wick {

/// As in PyTorch's layer, and unlike in `scaled_dot_product_attention`, a bool mask is true where attending is barred.
/// A floating one is added to the scores.
struct AttentionMasks {
  Tensor attn_mask{};         ///< [L, S], or [N * heads, L, S]
  Tensor key_padding_mask{};  ///< [N, S]
  bool is_causal = false;     ///< needs no `attn_mask`

  /// Whether to return the weights too, which takes memory for all L x S of them.
  bool need_weights = false;
  bool average_attn_weights = true;
};

struct AttentionResult {
  Tensor output;
  Tensor weights;  ///< [N, L, S] or [N, heads, L, S], if asked for
};

/// Splits projected queries of [N, L, E], and keys and values of [N, S, E], into heads, attends, and merges the heads.
WICK_API AttentionResult multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                              std::int64_t num_heads, const AttentionMasks& masks = {},
                                              double dropout_p = 0);

namespace nn {

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  std::optional<std::int64_t> kdim{};
  std::optional<std::int64_t> vdim{};
  bool batch_first = false;
};

class WICK_API MultiheadAttention : public ModuleBase<MultiheadAttention> {
 public:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads, const MultiheadAttentionOptions& options = {});

  /// For [L, N, E], or [N, L, E] if `batch_first`, or [L, E].
  AttentionResult attend(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionMasks& masks = {});

  Tensor forward(const Tensor& x) { return attend(x, x, x).output; }
  Tensor forward(const Tensor& query, const Tensor& key, const Tensor& value) {
    return attend(query, key, value).output;
  }
  void members(Members& members) override;

  /// The three projections in one, unless `kdim` or `vdim` differs from `embed_dim`.
  Tensor in_proj_weight;
  Tensor q_proj_weight;
  Tensor k_proj_weight;
  Tensor v_proj_weight;
  Tensor in_proj_bias;
  Linear out_proj;

 private:
  std::vector<Tensor> project(const Tensor& query, const Tensor& key, const Tensor& value) const;

  std::int64_t heads_;
  MultiheadAttentionOptions options_;
};

struct TransformerLayerOptions {
  std::int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  std::function<Tensor(const Tensor&)> activation = relu;
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;
  bool bias = true;
};

class WICK_API TransformerEncoderLayer : public ModuleBase<TransformerEncoderLayer> {
 public:
  TransformerEncoderLayer(std::int64_t d_model, std::int64_t nhead, const TransformerLayerOptions& options = {});

  Tensor forward(const Tensor& x, const AttentionMasks& masks = {});
  void members(Members& members) override;

  MultiheadAttention self_attn;
  Linear linear1;
  Linear linear2;
  LayerNorm norm1;
  LayerNorm norm2;

 private:
  TransformerLayerOptions options_;
};

}  // namespace nn
}  // namespace wick
