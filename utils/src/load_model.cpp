#include <fmt/format.h>
#include <wick/checkpoint.h>
#include <wick/classify.h>
#include <wick/load_model.h>
#include <wick/log.h>
#include <wick/model_tools.h>
#include <wick/nn/models/convnet.h>
#include <wick/nn/models/resnet.h>
#include <wick/preprocess.h>
#include <wick/safetensors.h>

#include <set>

#include "config_object.h"
#include "hub_config.h"

namespace wick {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kConvNet = "convnet";

/// Whether the path names anything. A broken link or an unreadable file does, so that opening it reports the cause.
bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() != fs::file_type::not_found;
}

/// Drops what DataParallel and torch.compile put before every key, in any order.
NamedTensors without_wrapper_prefixes(const NamedTensors& state) {
  NamedTensors result;
  for (const auto& [key, tensor] : state) {
    std::string_view name = key;
    while (name.starts_with("module.") || name.starts_with("_orig_mod.")) name.remove_prefix(name.find('.') + 1);
    check(!result.contains(name), "there are two tensors for '{:.200}'", name);
    result.set(std::string(name), tensor);
  }
  return result;
}

std::string best_model_in(const Checkpoint& checkpoint) { return checkpoint.has_architecture("ema") ? "ema" : "model"; }

NamedTensors read_weights(const fs::path& file) {
  NamedTensors state;
  if (file.extension() == ".json") {
    for (const std::string& shard : shard_names(file)) {
      for (const auto& [key, tensor] : load_safetensors(file.parent_path() / shard).tensors) state.set(key, tensor);
    }
  } else if (const SafetensorsFile contents = load_safetensors(file); !Checkpoint::is_checkpoint(contents)) {
    state = contents.tensors;
  } else {
    const Checkpoint checkpoint = Checkpoint::load(file);
    state = checkpoint.state(best_model_in(checkpoint));
  }
  return naming_file(file, [&] { return without_wrapper_prefixes(state); });
}

bool is_partial(const LoadOptions& options) { return options.partial && !options.weights.empty(); }

void fill(nn::Module& model, const NamedTensors& state, const fs::path& file, const LoadOptions& options) {
  model.to(options.dtype);
  std::vector<DroppedKey> dropped;
  const NamedTensors common =
      is_partial(options) ? intersect_dicts(state, model.state_dict(), {}, &dropped) : NamedTensors{};
  // With nothing in common, the strict error says what the file holds.
  const nn::LoadReport report =
      naming_file(file, [&] { return model.load_state_dict(common.empty() ? state : common, common.empty()); });
  if (report.missing.empty() && dropped.empty()) return;
  std::string text = fmt::format("{}: {} of the model's {} tensors come from this file", file.string(), common.size(),
                                 model.state_dict().size());
  if (!report.missing.empty()) text += fmt::format("; the others, such as '{}', do not", report.missing[0]);
  if (!dropped.empty())
    text += fmt::format("; {} of the file's are left out, such as '{:.200}' ({})", dropped.size(), dropped[0].key,
                        dropped[0].reason);
  log_message(LogLevel::warning, text);
}

fs::path weights_in(const fs::path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (is_present(folder / name)) return folder / name;
  }
  fail("{}: the folder has no model.safetensors{}", folder.string(),
       is_present(folder / "pytorch_model.bin")
           ? ", and Wick does not read pytorch_model.bin; save the model as safetensors"
           : "");
}

std::shared_ptr<nn::Module> load_folder(const fs::path& folder, const LoadOptions& options) {
  check(is_present(folder / "config.json"), "{}: not a model's folder: it has no config.json", folder.string());
  const DefaultDevice device(is_partial(options) ? Device::cpu() : Device::meta());
  auto model = model_from_config(folder / "config.json");
  const fs::path processor = folder / "preprocessor_config.json";
  if (!model->attributes.contains(kPreprocessingAttribute) && is_present(processor))
    apply_preprocessor_config(*model, processor);

  const fs::path file = options.weights.empty() ? weights_in(folder) : options.weights;
  fill(*model, read_weights(file), file, options);
  return model;
}

/// Takes from a state dict what an architecture's name leaves open: whose keys it has, and its channels and classes.
std::shared_ptr<nn::Module> build_for(const std::string& name, const NamedTensors& state) {
  const auto size_in = [&](std::string_view key, std::int64_t dim, std::int64_t usual) {
    return state.contains(key) && state.at(key).dim() > dim ? state.at(key).size(dim) : usual;
  };
  if (name == kConvNet)
    return std::make_shared<nn::ConvNet>(
        nn::ConvNetConfig{size_in("features.0.weight", 1, 1), size_in("fc.weight", 0, 10)});
  constexpr std::string_view transformers_stem = "resnet.embedder.embedder.convolution.weight";
  const bool is_transformers = state.contains(transformers_stem);
  nn::ResNetConfig config = nn::ResNetConfig::named(name).value();
  if (is_transformers) config.keys = nn::ResNetConfig::Keys::transformers;
  config.in_channels = size_in(is_transformers ? transformers_stem : "conv1.weight", 1, config.in_channels);
  config.num_classes = size_in(is_transformers ? "classifier.1.weight" : "fc.weight", 0, config.num_classes);
  auto model = std::make_shared<nn::ResNet>(config);
  if (config.in_channels == 3) model->attributes[kPreprocessingAttribute] = ImagePreprocessing{};
  if (!state.empty()) assume_imagenet_names(*model, config.num_classes);
  return model;
}

std::shared_ptr<nn::Module> load_builtin(const std::string& name, const LoadOptions& options) {
  const fs::path& weights = options.weights;
  const NamedTensors state = weights.empty() ? NamedTensors{} : read_weights(weights);
  const DefaultDevice device(weights.empty() || is_partial(options) ? Device::cpu() : Device::meta());
  auto model = build_for(name, state);
  if (!weights.empty()) fill(*model, state, weights, options);
  return model;
}

std::shared_ptr<nn::Module> load_file(const fs::path& source, const LoadOptions& options) {
  check(is_present(source), "{}: there is no such file or folder, nor a built-in model of that name ({})",
        source.string(), fmt::format("{}", fmt::join(builtin_models(), ", ")));
  check(source.filename() != "config.json", "{}: name the model's folder, not a file in it", source.string());
  check(Checkpoint::is_checkpoint(load_safetensors(source)),
        "{}: the file has weights but no architecture; name the folder with its config.json, or a built-in model with "
        "this file as its weights (resnet50 --weights FILE)",
        source.string());
  const Checkpoint checkpoint = Checkpoint::load(source);
  auto model = checkpoint.model(best_model_in(checkpoint), options.dtype);
  if (!options.weights.empty()) fill(*model, read_weights(options.weights), options.weights, options);
  return model;
}

/// Weights from a checkpoint bring the class names and the preprocessing that they were trained with.
void adopt_attributes(nn::Module& model, const fs::path& weights) {
  if (weights.empty() || weights.extension() == ".json" || !Checkpoint::is_checkpoint(load_safetensors(weights)))
    return;
  const Checkpoint checkpoint = Checkpoint::load(weights);
  if (!checkpoint.has_architecture(best_model_in(checkpoint))) return;
  const auto trained = checkpoint.model(best_model_in(checkpoint));
  const auto adopt = [&](const char* name) {
    model.attributes.erase(name);
    if (trained->attributes.contains(name)) model.attributes[name] = trained->attributes.at(name);
  };
  // A partial load may have left out either end.
  if (classifier_of(*trained).weight.shape() == classifier_of(model).weight.shape()) {
    adopt(kNamesAttribute);
    adopt(kScoringAttribute);
  }
  const Shape& shape = trained->input_specs.at(0).shape;
  if (shape.size() < 2 || shape[1] != model.input_specs.at(0).shape[1]) return;
  adopt(kPreprocessingAttribute);
  model.input_specs = trained->input_specs;
}

}  // namespace

std::shared_ptr<nn::Module> load_model(const fs::path& source, const LoadOptions& options) {
  std::error_code ignored;
  const bool is_builtin = source == kConvNet || nn::ResNetConfig::named(source.string());
  // A folder of results that happens to be called "resnet18" does not hide the built-in model.
  const bool is_folder = fs::is_directory(source, ignored) && (!is_builtin || is_present(source / "config.json"));
  auto model = is_folder    ? load_folder(source, options)
               : is_builtin ? load_builtin(source, options)
                            : load_file(source, options);
  adopt_attributes(*model, options.weights);
  model->to(options.dtype).eval();
  return model;
}

std::vector<std::string_view> builtin_models() {
  std::vector<std::string_view> names = nn::ResNetConfig::names();
  names.push_back(kConvNet);
  return names;
}

std::vector<std::string> shard_names(const fs::path& index_file) {
  const ConfigObject index(read_json_object(index_file));
  return naming_file(index_file, [&] {
    const ConfigObject weight_map = index.object("weight_map");
    std::set<std::string> names;
    for (const auto& [key, value] : weight_map.fields().items()) names.insert(weight_map.get<std::string>(key, ""));
    check(!names.empty(), "not an index of shards: it has no 'weight_map'");
    for (const std::string& name : names) {
      check(name.ends_with(".safetensors") && name.find_first_of(std::string_view("/\0", 2)) == std::string::npos,
            "'{:.200}' is not the name of a safetensors file beside the index", name);
    }
    return std::vector(names.begin(), names.end());
  });
}

}  // namespace wick
