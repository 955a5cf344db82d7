#pragma once

#include <wick/nn/layers.h>

#include <string>
#include <vector>

namespace wick {

/// How logits become scores.
enum class Scoring { softmax, sigmoid, raw };

// The attributes that `load_model` gives a classifier.
inline constexpr const char* kNamesAttribute = "names";                  ///< `std::vector<std::string>`
inline constexpr const char* kPreprocessingAttribute = "preprocessing";  ///< `ImagePreprocessing`
inline constexpr const char* kScoringAttribute = "scoring";              ///< `Scoring`; softmax if absent

struct Prediction {
  std::int64_t class_index = 0;
  std::string label;  ///< the index, if the model has no name for it
  double score = 0;
};

/// The `count` best classes of a u8 RGB image of [H, W, 3], best first.
WICK_API std::vector<Prediction> classify(nn::Module& model, const Tensor& image, std::size_t count = 5);

/// The last linear layer of a model, which gives its logits.
WICK_API nn::Linear& classifier_of(nn::Module& model);

/// Gives a model a new, untrained head for these classes, and their names.
WICK_API void reset_classifier(nn::Module& model, std::vector<std::string> classes);

}  // namespace wick
