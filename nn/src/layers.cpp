#include <wick/internal/check.h>
#include <wick/nn/layers.h>

#include <cmath>

namespace wick::nn {

void WeightedLayer::members(Members& members) {
  members.parameter("weight", weight);
  members.parameter("bias", bias);
}

void WeightedLayer::initialise_uniformly(const Shape& weight_shape, std::int64_t bias_size) {
  double fan_in = 1;
  for (std::size_t d = 1; d < weight_shape.size(); ++d) fan_in *= static_cast<double>(weight_shape[d]);
  const double bound = fan_in > 0 ? 1 / std::sqrt(fan_in) : 0;
  weight = make_parameter(uniform_(empty(weight_shape), -bound, bound));
  if (bias_size >= 0) bias = make_parameter(uniform_(empty({bias_size}), -bound, bound));
}

void WeightedLayer::initialise_as_identity(const Shape& shape, bool has_weight, bool has_bias) {
  if (has_weight) weight = make_parameter(ones(shape));
  if (has_bias) bias = make_parameter(zeros(shape));
}

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options) {
  initialise_uniformly({out_features, in_features}, options.bias ? out_features : -1);
}

std::string Linear::extra_repr() const {
  return fmt::format("in_features={}, out_features={}, bias={}", weight.size(1), weight.size(0), bias.defined());
}

Embedding::Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim, const EmbeddingOptions& options)
    : weight(randn({num_embeddings, embedding_dim})), options_(options) {
  if (options.padding_idx) weight[*options.padding_idx].zero_();
  weight.requires_grad_();
}

std::string Embedding::extra_repr() const { return fmt::format("{}, {}", weight.size(0), weight.size(1)); }
std::string Dropout::extra_repr() const { return fmt::format("p={}", p); }

}  // namespace wick::nn
