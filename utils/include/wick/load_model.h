#pragma once

#include <wick/nn/module.h>

#include <filesystem>

namespace wick {

/// The files in which a model's folder may have its weights, in the order of preference.
inline constexpr std::array kWeightFileNames{"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                             "pytorch_model.bin.index.json"};

struct LoadOptions {
  /// Any file that `load_weights` reads, to load in place of a model's own or of seeded weights.
  std::filesystem::path weights{};
  /// For fine-tuning: takes from `weights` what `intersect_dicts` finds, and warns of the rest, which stays untrained.
  bool partial = false;
  DType dtype = DType::f32;
  /// Which of several models to take from `weights`, or else from the source: "ema", say.
  std::string key{};
  /// For a YOLO with two heads: whether to run the one that needs no NMS. By default the file decides.
  std::optional<bool> end_to_end{};
};

/// Opens a model on the CPU and in eval mode. `source` is a folder with the `config.json` and weights that
/// transformers or timm saved, an Ultralytics `.pt`, an ONNX file, a `Checkpoint`, or else a built-in architecture's
/// name. Nothing is ever downloaded or executed, and the model does not depend on the files afterwards.
WICK_API std::shared_ptr<nn::Module> load_model(const std::filesystem::path& source, const LoadOptions& options = {});
/// The same for the contents of an Ultralytics `.pt`, an ONNX file or a `Checkpoint`, which are not used afterwards.
WICK_API std::shared_ptr<nn::Module> load_model_from_memory(std::span<const std::byte> contents,
                                                            const LoadOptions& options = {});

/// The state dict in a safetensors file, the index of a sharded model, a `Checkpoint` or a PyTorch checkpoint, without
/// the prefixes that wrappers add. If the file has several, `key` names one.
WICK_API NamedTensors load_weights(const std::filesystem::path& file, const std::string& key = {});
/// Whether such a file also says what model its weights belong to.
WICK_API bool has_architecture(const std::filesystem::path& file, const std::string& key = {});

/// The architecture that a `config.json` describes, with new weights on the default device.
WICK_API std::shared_ptr<nn::Module> model_from_config(const std::filesystem::path& config_file);
/// The names that `load_model` knows without a file.
WICK_API std::vector<std::string> builtin_models();
/// Whether `load_model` would take `source` for one of those.
WICK_API bool is_builtin_model(const std::filesystem::path& source);
/// The files that an index of shards lists, all of which lie beside it.
WICK_API std::vector<std::string> shard_names(const std::filesystem::path& index_file);

}  // namespace wick
