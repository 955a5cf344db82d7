#pragma once

#include <wick/data.h>
#include <wick/preprocess.h>

#include <filesystem>
#include <string>
#include <vector>

namespace wick::cli {

inline constexpr const char* kFashionMnist = "/usr/share/datasets/fashion-mnist";

/// Labelled u8 images, split for training and validation.
struct TrainData {
  std::shared_ptr<const data::Dataset> train;
  std::shared_ptr<const data::Dataset> validation;
  std::vector<std::string> classes;

  /// For IDX files, whose images are grey and all of one size: that size, with the pixels' statistics.
  std::optional<ImagePreprocessing> native{};
  Size2 native_size{};

  /// Whether a mirrored image is known to keep its class, as a digit's does not.
  bool can_flip = true;
};

/// Opens IDX files, class folders under train/ and val/, or class folders of which a tenth is set aside.
TrainData open_train_data(const std::filesystem::path& folder, std::uint64_t seed);

/// Turns a sample into a network's input as `predict` does, or for training with a random crop and perhaps a flip.
data::Transform evaluation_transform(const TrainData& data, const ImagePreprocessing& steps);
data::Transform training_transform(const TrainData& data, const ImagePreprocessing& steps, bool flips);

}  // namespace wick::cli
