#include <fmt/format.h>
#include <wick/checkpoint.h>
#include <wick/ops/factories.h>

#include <charconv>
#include <set>

#include "architecture.h"

namespace wick {
namespace {

/// Its slash keeps it apart from all names.
constexpr const char* kVersionKey = "/wick_checkpoint";

std::string kind_key(const std::string& name) { return name + "/kind"; }
std::string architecture_key(const std::string& name) { return name + "/architecture"; }

/// The entries under "name/". '0' is the character after the slash.
template <class Map>
auto under(Map& map, const std::string& name) {
  return std::pair(map.lower_bound(name + "/"), map.lower_bound(name + "0"));
}

Tensor snapshot(const std::string& name, const Tensor& tensor) {
  check(tensor.defined() && tensor.has_data(), "Checkpoint: '{}' has no data to keep", name);
  const Tensor data = tensor.detach();
  return data.device().is_cpu() ? data.clone(MemoryFormat::contiguous) : data.cpu();
}

}  // namespace

bool Checkpoint::is_checkpoint(const SafetensorsFile& file) { return file.metadata.contains(kVersionKey); }

Checkpoint Checkpoint::load(const std::filesystem::path& path) {
  SafetensorsFile file = load_safetensors(path);
  check(is_checkpoint(file), "{}: holds plain tensors, and is not a Wick checkpoint", path.string());
  const std::string text = file.metadata.extract(kVersionKey).mapped();
  int version = 0;
  const bool is_number =
      std::from_chars(text.data(), text.data() + text.size(), version).ptr == text.data() + text.size();
  check(is_number && version >= 1 && version <= kFormatVersion,
        "{}: the checkpoint's format is '{:.20}', but this Wick reads 1 to {}; use a newer one", path.string(), text,
        kFormatVersion);
  Checkpoint checkpoint;
  checkpoint.source_ = path.string();
  checkpoint.tensors_.insert(file.tensors.begin(), file.tensors.end());
  checkpoint.texts_ = std::move(file.metadata);
  return checkpoint;
}

void Checkpoint::save(const std::filesystem::path& path) const {
  NamedTensors tensors;
  for (const auto& [key, tensor] : tensors_) tensors.set(key, tensor);
  std::map<std::string, std::string> metadata = texts_;
  metadata[kVersionKey] = std::to_string(kFormatVersion);
  save_safetensors(path, tensors, metadata);
}

void Checkpoint::erase(const std::string& name) {
  check(!name.empty() && name.find('/') == std::string::npos,
        "Checkpoint: a name may not be empty or hold a slash, as '{}' does", name);
  const auto erase_from = [&](auto& map) {
    const auto [first, end] = under(map, name);
    map.erase(first, end);
    map.erase(name);
  };
  erase_from(tensors_);
  erase_from(texts_);
}

void Checkpoint::put(const std::string& name, const NamedTensors& state) {
  std::map<std::string, Tensor> copies;
  for (const auto& [key, tensor] : state) copies[fmt::format("{}/{}", name, key)] = snapshot(key, tensor);
  erase(name);
  tensors_.merge(copies);
  texts_[kind_key(name)] = "state";  // which may have no tensors
}

void Checkpoint::put(const std::string& name, const Tensor& tensor) {
  Tensor copy = snapshot(name, tensor);
  erase(name);
  tensors_[name] = std::move(copy);
}

void Checkpoint::put(const std::string& name, Scalar number) {
  put(name, full({}, number, {number.dtype(), Device::cpu()}));
}

void Checkpoint::put(const std::string& name, std::string_view text) {
  std::string copy(text);
  erase(name);
  texts_[name] = std::move(copy);
}

void Checkpoint::put(const std::string& name, const nn::Module& model) {
  put(name, model.state_dict());
  if (std::optional<std::string> architecture = describe_architecture(model))
    texts_[architecture_key(name)] = std::move(*architecture);
}

bool Checkpoint::contains(const std::string& name) const {
  return tensors_.contains(name) || texts_.contains(name) || texts_.contains(kind_key(name));
}

std::vector<std::string> Checkpoint::names() const {
  std::set<std::string> names;
  for (const auto& [key, tensor] : tensors_) names.insert(key.substr(0, key.find('/')));
  for (const auto& [key, text] : texts_) names.insert(key.substr(0, key.find('/')));
  return {names.begin(), names.end()};
}

void Checkpoint::check_has(bool holds, std::string_view kind, const std::string& name) const {
  if (!holds)
    fail("{}: there is no {} named '{}'; the names are: {:.300}", source_, kind, name,
         fmt::format("{}", fmt::join(names(), ", ")));
}

NamedTensors Checkpoint::state(const std::string& name) const {
  check_has(texts_.contains(kind_key(name)), "state", name);
  NamedTensors state;
  for (auto [entry, end] = under(tensors_, name); entry != end; ++entry)
    state.set(entry->first.substr(name.size() + 1), entry->second);
  return state;
}

Tensor Checkpoint::tensor(const std::string& name) const {
  check_has(tensors_.contains(name), "tensor or number", name);
  return tensors_.at(name).clone();
}

const std::string& Checkpoint::text(const std::string& name) const {
  check_has(texts_.contains(name), "text", name);
  return texts_.at(name);
}

void Checkpoint::load_into(const std::string& name, const std::function<void(const NamedTensors&)>& load) const {
  const NamedTensors saved = state(name);
  naming_file(fmt::format("{}: '{}'", source_, name), [&] { load(saved); });
}

bool Checkpoint::has_architecture(const std::string& name) const { return texts_.contains(architecture_key(name)); }

std::shared_ptr<nn::Module> Checkpoint::model(const std::string& name) const {
  check_has(contains(name), "model", name);
  check(has_architecture(name), "{}: '{}' is not a built-in architecture; build it in code, and restore() its weights",
        source_, name);
  const nlohmann::json description = parse_json(texts_.at(architecture_key(name)), source_);
  std::shared_ptr<nn::Module> model = naming_file(source_, [&] { return build_architecture(description); });
  restore(name, *model);
  model->eval();
  return model;
}

}  // namespace wick
