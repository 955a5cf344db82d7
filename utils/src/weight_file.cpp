#include "weight_file.h"

#include <wick/file.h>
#include <wick/load_model.h>
#include <wick/pytorch_file.h>

#include <set>

#include "config_object.h"
#include "onnx_models.h"
#include "ultralytics.h"

namespace wick {
namespace {

/// Drops what DataParallel and torch.compile put before every key, in any order.
NamedTensors without_wrapper_prefixes(const NamedTensors& state) {
  NamedTensors result;
  for (const auto& [key, tensor] : state) {
    constexpr std::string_view compiled = "_orig_mod.";  // which may wrap any part
    std::string name = key;
    for (std::size_t at = 0; (at = name.find(compiled, at)) != std::string::npos;) name.erase(at, compiled.size());
    std::size_t start = 0;
    while (name.compare(start, 7, "module.") == 0) start += 7;
    name.erase(0, start);
    check(!result.contains(name), "there are two tensors for '{:.200}'", name);
    result.set(name, tensor.detach());
  }
  return result;
}

pickle::Value without_wrappers(pickle::Value module) {
  constexpr int most_wrappers = 8;
  for (int i = 0; i < most_wrappers; ++i) {
    const auto children = module["_modules"].entries();
    const bool is_wrapper =
        children.size() == 1 && (children[0].first.text() == "module" || children[0].first.text() == "_orig_mod" ||
                                 is_ultralytics_model(children[0].second));
    module = is_wrapper ? children[0].second : without_teacher(module);
  }
  return module;
}

}  // namespace

WeightFile WeightFile::open(const std::filesystem::path& path, const std::string& key) {
  if (path.extension() == ".json") {
    NamedTensors state;
    for (const std::string& shard : shard_names(path)) {
      for (const auto& [name, tensor] : open(path.parent_path() / shard, key).state()) state.set(name, tensor);
    }
    return {path.string(), std::move(state)};
  }
  const MappedFile file(path);
  const bool is_named_onnx = lowercase_extension(path) == ".onnx" && recognise_file(file.text()).empty();
  if (!is_safetensors(file.text()) && !is_pytorch_file(file.text()) && (onnx::is_onnx(file.text()) || is_named_onnx))
    return from_onnx(file.text(), path.string(), path, key);
  return is_safetensors(file.text()) ? from(load_safetensors(path), path.string(), key)
                                     : parse(file.text(), path.string(), key);
}

WeightFile WeightFile::parse(std::string_view contents, const std::string& source, const std::string& key) {
  if (is_safetensors(contents)) return from(parse_safetensors(contents, source), source, key);
  if (onnx::is_onnx(contents)) return from_onnx(contents, source, {}, key);
  const std::string_view other = recognise_file(contents);
  check(is_pytorch_file(contents), "{}: not ONNX, a safetensors file or a PyTorch checkpoint{}{}", source,
        other.empty() ? "" : ": it is ", other);
  const pickle::Value checkpoint = parse_pytorch(contents, source);
  return {source,
          InPickle{checkpoint, naming_file(source, [&] { return without_wrappers(find_weights(checkpoint, key)); })}};
}

WeightFile WeightFile::from_onnx(std::string_view contents, const std::string& source,
                                 const std::filesystem::path& file, const std::string& key) {
  check(key.empty(), "{}: holds one model, and none under '{}'", source, key);
  return {source, naming_file(source, [&] { return onnx::parse(contents, {file}); })};
}

WeightFile WeightFile::from(SafetensorsFile file, const std::string& source, const std::string& key) {
  if (!Checkpoint::is_checkpoint(file)) {
    check(key.empty(), "{}: holds one set of tensors, and none under '{}'", source, key);
    return {source, std::move(file.tensors)};
  }
  Checkpoint checkpoint = Checkpoint::from(std::move(file), source);
  std::string name = !key.empty() ? key : checkpoint.has_architecture("ema") ? "ema" : "model";
  return {source, InCheckpoint{std::move(checkpoint), std::move(name)}};
}

NamedTensors WeightFile::state() const {
  if (std::holds_alternative<onnx::Model>(contents_)) return model(DType::f32)->state_dict();
  const auto* const saved = std::get_if<InCheckpoint>(&contents_);
  const auto* const pickled = std::get_if<InPickle>(&contents_);
  const NamedTensors state = saved != nullptr ? saved->checkpoint.state(saved->name)
                             : pickled != nullptr
                                 ? naming_file(source_, [&] { return state_dict_of(pickled->weights); })
                                 : std::get<NamedTensors>(contents_);
  return naming_file(source_, [&] { return without_wrapper_prefixes(state); });
}

bool WeightFile::has_architecture() const {
  if (const auto* const saved = std::get_if<InCheckpoint>(&contents_))
    return saved->checkpoint.has_architecture(saved->name);
  const auto* const pickled = std::get_if<InPickle>(&contents_);
  return pickled != nullptr ? is_ultralytics_model(pickled->weights) : std::holds_alternative<onnx::Model>(contents_);
}

std::shared_ptr<nn::Module> WeightFile::model(DType dtype) const {
  if (const auto* const saved = std::get_if<InCheckpoint>(&contents_))
    return saved->checkpoint.model(saved->name, dtype);
  if (const auto* const graph = std::get_if<onnx::Model>(&contents_))
    return naming_file(source_, [&] { return build_onnx(*graph); });
  const auto* const pickled = std::get_if<InPickle>(&contents_);
  const bool is_module = pickled != nullptr && is_pickled_module(pickled->weights);
  check(has_architecture(),
        "{}: the file has {}; name the folder with its config.json, or a built-in model with this file as its weights "
        "(resnet50 --weights FILE)",
        source_,
        is_module ? "a " + pickled->weights.type_name() + ", whose code it lacks" : "weights but no architecture");
  return naming_file(source_, [&] { return load_ultralytics(pickled->weights, pickled->checkpoint, dtype); });
}

NamedTensors load_weights(const std::filesystem::path& file, const std::string& key) {
  return WeightFile::open(file, key).state();
}

bool has_architecture(const std::filesystem::path& file, const std::string& key) {
  return WeightFile::open(file, key).has_architecture();
}

std::vector<std::string> shard_names(const std::filesystem::path& index_file) {
  const ConfigObject index(read_json_object(index_file));
  return naming_file(index_file, [&] {
    const ConfigObject weight_map = index.object("weight_map");
    std::set<std::string> names;
    for (const auto& [key, value] : weight_map.fields().items()) names.insert(weight_map.get<std::string>(key, ""));
    check(!names.empty(), "not an index of shards: it has no 'weight_map'");
    for (const std::string& name : names) {
      check((name.ends_with(".safetensors") || name.ends_with(".bin")) &&
                name.find_first_of(std::string_view("/\0", 2)) == std::string::npos,
            "'{:.200}' is not the name of a file of weights beside the index", name);
    }
    return std::vector(names.begin(), names.end());
  });
}

}  // namespace wick
