#pragma once

#include <wick/nn/module.h>

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

namespace wick {

struct LoadOptions {
  /// A safetensors file, the index of a sharded one, or a checkpoint, to load in place of a folder's own or of seeded
  /// weights.
  std::filesystem::path weights{};

  /// For fine-tuning: takes from `weights` what `intersect_dicts` finds, and warns of the rest, which stays untrained.
  bool partial = false;
  DType dtype = DType::f32;
};

/// Opens a model on the CPU and in eval mode. `source` is a folder with the `config.json` and weights that
/// transformers or timm saved, a `Checkpoint`, or else a built-in architecture's name. Nothing is ever downloaded, and
/// the model does not depend on the files afterwards.
WICK_API std::shared_ptr<nn::Module> load_model(const std::filesystem::path& source, const LoadOptions& options = {});

/// The architecture that a `config.json` describes, with new weights on the default device.
WICK_API std::shared_ptr<nn::Module> model_from_config(const std::filesystem::path& config_file);

/// The names that `load_model` knows without a folder.
WICK_API std::vector<std::string_view> builtin_models();

/// The files that a `model.safetensors.index.json` lists, all of which lie beside it.
WICK_API std::vector<std::string> shard_names(const std::filesystem::path& index_file);

}  // namespace wick
