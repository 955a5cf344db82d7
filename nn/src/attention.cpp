#include <wick/internal/check.h>
#include <wick/nn/attention.h>
#include <wick/nn/init.h>

#include <limits>

namespace wick {
namespace {

constexpr std::string_view kName = "multi_head_attention";

Tensor additive(const Tensor& mask, DType dtype) {
  check(mask.dtype() == DType::boolean || is_floating_point(mask.dtype()),
        "{}: a mask must be bool or floating, not {}", kName, mask.dtype());
  return (mask.dtype() == DType::boolean ? where(mask, -std::numeric_limits<double>::infinity(), 0.0) : mask).to(dtype);
}

/// Both masks as one that broadcasts to `scores`, the shape [N, heads, L, S].
Tensor merged(const AttentionMasks& masks, const Shape& scores, DType dtype) {
  Tensor mask;
  if (const Tensor& given = masks.attn_mask; given.defined()) {
    const Shape shared{scores[2], scores[3]};
    const Shape by_head{scores[0] * scores[1], scores[2], scores[3]};
    check(given.shape() == shared || given.shape() == by_head, "{}: attn_mask has shape {}, but must have {} or {}",
          kName, given.shape(), shared, by_head);
    mask = given.dim() == 2 ? additive(given, dtype) : additive(given, dtype).reshape(scores);
  }
  if (const Tensor& given = masks.key_padding_mask; given.defined()) {
    const Shape expected{scores[0], scores[3]};
    check(given.shape() == expected || (scores[0] == 1 && given.shape() == Shape{scores[3]}),
          "{}: key_padding_mask has shape {}, but must have {}", kName, given.shape(), expected);
    const Tensor padding = additive(given, dtype).reshape({scores[0], 1, 1, scores[3]});
    mask = mask.defined() ? mask + padding : padding;
  }
  return mask;
}

}  // namespace

AttentionResult multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                     std::int64_t num_heads, const AttentionMasks& masks, double dropout_p) {
  const auto heads = [&](const Tensor& x) {
    check(x.dim() == 3 && x.size(0) == query.size(0) && num_heads > 0 && x.size(2) % num_heads == 0,
          "{}: shape {} is not [N, length, features] with the query's N and features for {} heads", kName, x.shape(),
          num_heads);
    return x.unflatten(2, {num_heads, x.size(2) / num_heads}).transpose(1, 2);
  };
  const Tensor q = heads(query);
  const Tensor k = heads(key);
  const AttentionOptions options{merged(masks, {q.size(0), num_heads, q.size(2), k.size(2)}, q.dtype()), dropout_p,
                                 masks.is_causal};
  const Tensor weights = masks.need_weights ? attention_weights(q, k, options) : Tensor();
  const Tensor output =
      masks.need_weights ? matmul(weights, heads(value)) : scaled_dot_product_attention(q, k, heads(value), options);
  return {output.transpose(1, 2).flatten(2),
          masks.need_weights && masks.average_attn_weights ? mean(weights, 1) : weights};
}

namespace nn {

MultiheadAttention::MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : out_proj(embed_dim, embed_dim, {.bias = options.bias}), heads_(num_heads), options_(options) {
  check(num_heads > 0 && embed_dim % num_heads == 0, "MultiheadAttention: {} features do not divide into {} heads",
        embed_dim, num_heads);
  const auto projection = [](std::int64_t out, std::int64_t in) {
    return make_parameter(init::xavier_uniform_(empty({out, in})));
  };
  if (options.kdim.value_or(embed_dim) == embed_dim && options.vdim.value_or(embed_dim) == embed_dim) {
    in_proj_weight = projection(3 * embed_dim, embed_dim);
  } else {
    q_proj_weight = projection(embed_dim, embed_dim);
    k_proj_weight = projection(embed_dim, options.kdim.value_or(embed_dim));
    v_proj_weight = projection(embed_dim, options.vdim.value_or(embed_dim));
  }
  if (!options.bias) return;
  in_proj_bias = make_parameter(zeros({3 * embed_dim}));
  init::zeros_(out_proj.bias);
}

std::vector<Tensor> MultiheadAttention::project(const Tensor& query, const Tensor& key, const Tensor& value) const {
  const bool is_packed = in_proj_weight.defined();
  if (is_packed && query.identity() == key.identity() && key.identity() == value.identity()) {
    return chunk(linear(query, in_proj_weight, in_proj_bias), 3, -1);
  }
  const std::vector<Tensor> weights =
      is_packed ? chunk(in_proj_weight, 3) : std::vector{q_proj_weight, k_proj_weight, v_proj_weight};
  const std::vector<Tensor> biases = in_proj_bias.defined() ? chunk(in_proj_bias, 3) : std::vector<Tensor>(3);
  return {linear(query, weights[0], biases[0]), linear(key, weights[1], biases[1]),
          linear(value, weights[2], biases[2])};
}

AttentionResult MultiheadAttention::attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                           const AttentionMasks& masks) {
  check(
      (query.dim() == 2 || query.dim() == 3) && key.dim() == query.dim() && value.dim() == query.dim(),
      "MultiheadAttention: the query, key and value have shapes {}, {} and {}, but must all have 2 or all 3 dimensions",
      query.shape(), key.shape(), value.shape());
  const bool is_single = query.dim() == 2;
  std::vector<Tensor> parts = project(query, key, value);
  for (Tensor& part : parts) part = is_single ? part.unsqueeze(0) : options_.batch_first ? part : part.transpose(0, 1);
  const auto [output, weights] =
      multi_head_attention(parts[0], parts[1], parts[2], heads_, masks, is_training() ? options_.dropout : 0);
  if (is_single) return {out_proj(output[0]), weights.defined() ? weights[0] : weights};
  return {out_proj(options_.batch_first ? output : output.transpose(0, 1)), weights};
}

void MultiheadAttention::members(Members& members) {
  members.parameter("in_proj_weight", in_proj_weight);
  members.parameter("q_proj_weight", q_proj_weight);
  members.parameter("k_proj_weight", k_proj_weight);
  members.parameter("v_proj_weight", v_proj_weight);
  members.parameter("in_proj_bias", in_proj_bias);
  members.child("out_proj", out_proj);
}

TransformerEncoderLayer::TransformerEncoderLayer(std::int64_t d_model, std::int64_t nhead,
                                                 const TransformerLayerOptions& options)
    : self_attn(d_model, nhead, {.dropout = options.dropout, .bias = options.bias, .batch_first = options.batch_first}),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias}),
      norm1(d_model, {.eps = options.layer_norm_eps, .bias = options.bias}),
      norm2(d_model, {.eps = options.layer_norm_eps, .bias = options.bias}),
      options_(options) {}

Tensor TransformerEncoderLayer::forward(const Tensor& x, const AttentionMasks& masks) {
  const auto drop = [&](const Tensor& y) { return dropout(y, options_.dropout, is_training()); };
  const auto attention = [&](const Tensor& y) { return drop(self_attn.attend(y, y, y, masks).output); };
  const auto feed_forward = [&](const Tensor& y) { return drop(linear2(drop(options_.activation(linear1(y))))); };
  const auto residual = [&](const Tensor& y, LayerNorm& norm, const auto& branch) {
    return options_.norm_first ? y + branch(norm(y)) : norm(y + branch(y));
  };
  return residual(residual(x, norm1, attention), norm2, feed_forward);
}

void TransformerEncoderLayer::members(Members& members) {
  members.child("self_attn", self_attn);
  members.child("linear1", linear1);
  members.child("linear2", linear2);
  members.child("norm1", norm1);
  members.child("norm2", norm2);
}

}  // namespace nn
}  // namespace wick
