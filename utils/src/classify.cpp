#include <wick/classify.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/ops.h>
#include <wick/preprocess.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model_options.h"

namespace wick {
namespace {

Tensor scores_of(const Tensor& logits, const Scoring* scoring) {
  if (scoring == nullptr || *scoring == Scoring::softmax) return softmax(logits, 1);
  return *scoring == Scoring::sigmoid ? sigmoid(logits) : logits;
}

}  // namespace

std::vector<Prediction> classify(nn::Module& model, const Tensor& image, std::size_t count) {
  const auto* steps = model.attribute<ImagePreprocessing>(kPreprocessingAttribute);
  check(steps != nullptr,
        "the model does not say how to prepare an image: its folder needs a preprocessor_config.json");
  const InferenceMode inference;
  const TensorOptions options = input_options(model);
  const Tensor logits = model(preprocess(image, *steps).to(options.device, options.dtype.value_or(DType::f32)));
  check(logits.dim() == 2 && logits.size(0) == 1, "classify: the model returns {}, not one row of logits",
        logits.shape());

  // Ranked by logit, since scores that have saturated tie.
  const Tensor wide = logits.to(Device::cpu(), DType::f64);
  const std::vector<double> ranks = wide.to_vector<double>();
  check(std::all_of(ranks.begin(), ranks.end(), [](double logit) { return std::isfinite(logit); }),
        "classify: the model's logits are not finite; its weights are damaged, or overflow {}", logits.dtype());
  std::vector<std::size_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return ranks[a] > ranks[b]; });
  order.resize(std::min(count, order.size()));

  const std::vector<double> scores = scores_of(wide, model.attribute<Scoring>(kScoringAttribute)).to_vector<double>();
  const auto* names = model.attribute<std::vector<std::string>>(kNamesAttribute);
  std::vector<Prediction> best;
  for (const std::size_t index : order) {
    const bool is_named = names != nullptr && index < names->size();
    best.push_back(
        {static_cast<std::int64_t>(index), is_named ? (*names)[index] : std::to_string(index), scores[index]});
  }
  return best;
}

nn::Linear& classifier_of(nn::Module& model) {
  nn::Linear* last = nullptr;
  for (const auto& [name, module] : model.named_modules()) {
    if (auto* const layer = dynamic_cast<nn::Linear*>(module)) last = layer;
  }
  if (last == nullptr) fail("{} has no linear layer to serve as its classifier", model.type_name());
  return *last;
}

void reset_classifier(nn::Module& model, std::vector<std::string> classes) {
  nn::Linear& head = classifier_of(model);
  nn::Linear fresh(head.weight.size(1), std::ssize(classes), {.bias = head.bias.defined()});
  fresh.to(head.weight.device(), head.weight.dtype());
  head.weight = fresh.weight;
  head.bias = fresh.bias;
  model.attributes[kNamesAttribute] = std::move(classes);
  model.attributes.erase(kScoringAttribute);
}

}  // namespace wick
