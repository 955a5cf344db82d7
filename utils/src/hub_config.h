#pragma once

#include <wick/nn/module.h>

#include <filesystem>

namespace wick {

/// Names the classes of a model that has ImageNet's number of them and no names of its own.
void assume_imagenet_names(nn::Module& model, std::int64_t classes);

/// Gives `model` the preprocessing and the input size of transformers' `preprocessor_config.json`.
void apply_preprocessor_config(nn::Module& model, const std::filesystem::path& file);

}  // namespace wick
