#include <wick/allocator.h>
#include <wick/classify.h>
#include <wick/internal/naming_file.h>
#include <wick/load_model.h>
#include <wick/log.h>
#include <wick/model_tools.h>
#include <wick/nn/models/yolo.h>

#include "builtin_models.h"
#include "hub_config.h"
#include "key_layouts.h"
#include "weight_file.h"

namespace wick {
namespace {

namespace fs = std::filesystem;

/// Whether the path names anything. A broken link or an unreadable file does, so that opening it reports the cause.
bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() != fs::file_type::not_found;
}

fs::path weights_in(const fs::path& folder) {
  for (const char* name : kWeightFileNames) {
    if (is_present(folder / name)) return folder / name;
  }
  fail("{}: the folder has no model.safetensors or pytorch_model.bin", folder.string());
}

const nn::Yolo* as_detector(const nn::Module& model) {
  const auto* const yolo = dynamic_cast<const nn::Yolo*>(&model);
  return yolo != nullptr && yolo->task() != Task::classify ? yolo : nullptr;
}

std::int64_t classes_of(nn::Module& model) {
  const nn::Yolo* const detector = as_detector(model);
  return detector != nullptr ? detector->detector_spec().classes : classifier_of(model).weight.size(0);
}

/// Weights from a checkpoint bring the class names and the preprocessing that they were trained with.
void adopt_attributes(nn::Module& model, nn::Module& trained) {
  if ((as_detector(model) == nullptr) != (as_detector(trained) == nullptr)) return;
  const auto adopt = [&](const char* name) {
    model.attributes.erase(name);
    if (trained.attributes.contains(name)) model.attributes[name] = trained.attributes.at(name);
  };
  // A partial load may have left out either end.
  if (classes_of(trained) == classes_of(model)) {
    adopt(kNamesAttribute);
    if (model.type_name() == trained.type_name()) adopt(kScoringAttribute);
  }
  const Shape& shape = trained.input_specs.at(0).shape;
  if (shape.size() < 2 || shape[1] != model.input_specs.at(0).shape[1]) return;
  adopt(kPreprocessingAttribute);
  model.input_specs = trained.input_specs;
}

/// Empty unless the model finds poses.
std::vector<std::int64_t> keypoint_shape(const nn::Module& model) {
  const nn::Yolo* const detector = as_detector(model);
  if (detector == nullptr) return {};
  const auto& head = static_cast<const nn::Block&>(detector->model[detector->model.size() - 1]);
  return head.settings.contains("kpt_shape") ? head.settings.integers("kpt_shape") : std::vector<std::int64_t>();
}

void refuse_ambiguous_keypoints(const nn::Module& model, const std::string& source) {
  const std::vector<std::int64_t> shape = keypoint_shape(model);
  if (shape.size() == 2 && shape[1] == 3 && shape[0] % 2 == 0)
    fail(
        "{}: a state dict does not tell {} keypoints of 3 values from {} of 2; open the Ultralytics checkpoint itself, "
        "or build nn::Yolo with a YoloConfig",
        source, shape[0], shape[0] * 3 / 2);
}

/// A pickle's values and its own copy of the weights would otherwise stay with the process.
std::shared_ptr<nn::Module> without_leftovers(std::shared_ptr<nn::Module> model) {
  allocator_of().empty_cache();
  return model;
}

class Loader {
 public:
  explicit Loader(const LoadOptions& options) : options_(options) {}

  std::shared_ptr<nn::Module> from_folder(const fs::path& folder) {
    check(is_present(folder / "config.json"), "{}: not a model's folder: it has no config.json", folder.string());
    const DefaultDevice device(is_partial() ? Device::cpu() : Device::meta());
    auto model = model_from_config(folder / "config.json");
    const fs::path processor = folder / "preprocessor_config.json";
    if (!model->attributes.contains(kPreprocessingAttribute) && is_present(processor))
      apply_preprocessor_config(*model, processor);
    if (weights() == nullptr) weights_ = WeightFile::open(weights_in(folder), options_.key);
    return finished(model);
  }

  std::shared_ptr<nn::Module> from_name(const std::string& name) {
    NamedTensors state;
    std::optional<std::int64_t> keypoint_size;
    if (weights() != nullptr) {
      const DefaultDevice without_weights(Device::meta());
      const std::shared_ptr<nn::Module> usual = build_builtin(name, {});
      state = without_holder_prefix(weights()->state(), *usual);
      if (as_detector(*usual) != nullptr && weights()->has_architecture()) {
        const std::vector<std::int64_t> shape = keypoint_shape(*weights()->model(options_.dtype));
        if (!shape.empty()) keypoint_size = shape.back();
      }
    }
    const DefaultDevice device(weights() == nullptr || is_partial() ? Device::cpu() : Device::meta());
    const std::shared_ptr<nn::Module> model = build_builtin(name, state, keypoint_size);
    if (weights() != nullptr && !weights()->has_architecture()) refuse_ambiguous_keypoints(*model, weights()->source());
    return finished(model);
  }

  std::shared_ptr<nn::Module> from_file(const WeightFile& file) { return finished(file.model(options_.dtype)); }
  std::string key_of_source() const { return options_.weights.empty() ? options_.key : ""; }

 private:
  bool is_partial() const { return options_.partial && !options_.weights.empty(); }

  const WeightFile* weights() {
    if (!weights_ && !options_.weights.empty()) weights_ = WeightFile::open(options_.weights, options_.key);
    return weights_ ? &*weights_ : nullptr;
  }

  void fill(nn::Module& model, const WeightFile& file) const {
    const NamedTensors state = with_vit_keys(without_holder_prefix(file.state(), model));
    std::vector<DroppedKey> dropped;
    const NamedTensors common =
        is_partial() ? intersect_dicts(state, model.state_dict(), {}, &dropped) : NamedTensors{};
    // With nothing in common, the strict error says what the file holds.
    const nn::LoadReport report = naming_file(
        file.source(), [&] { return model.load_state_dict(common.empty() ? state : common, common.empty()); });
    if (report.missing.empty() && dropped.empty()) return;
    std::string text = fmt::format("{}: {} of the model's {} tensors come from this file", file.source(), common.size(),
                                   model.state_dict().size());
    if (!report.missing.empty()) text += fmt::format("; the others, such as '{}', do not", report.missing[0]);
    if (!dropped.empty())
      text += fmt::format("; {} of the file's are left out, such as '{:.200}' ({})", dropped.size(), dropped[0].key,
                          dropped[0].reason);
    log_message(LogLevel::warning, text);
  }

  std::shared_ptr<nn::Module> finished(std::shared_ptr<nn::Module> model) {
    model->to(options_.dtype).eval();
    if (const WeightFile* const file = weights()) {
      fill(*model, *file);
      const std::shared_ptr<nn::Module> trained = file->has_architecture() ? file->model(options_.dtype) : nullptr;
      // Shapes do not tell a YOLO's activation, keypoints or chosen head, and the file's own model has them right.
      if (!is_partial() && std::dynamic_pointer_cast<nn::Yolo>(trained)) model = trained;
      if (trained && trained != model) adopt_attributes(*model, *trained);
    }
    auto* const yolo = dynamic_cast<nn::Yolo*>(model.get());
    if (options_.end_to_end) {
      check(yolo != nullptr, "a {} has no heads to choose between", model->type_name());
      yolo->set_end_to_end(*options_.end_to_end);
    }
    return model;
  }

  const LoadOptions& options_;
  std::optional<WeightFile> weights_;
};

}  // namespace

std::shared_ptr<nn::Module> load_model(const fs::path& source, const LoadOptions& options) {
  Loader loader(options);
  std::error_code ignored;
  if (is_builtin_model(source)) return loader.from_name(source.string());
  if (fs::is_directory(source, ignored)) return loader.from_folder(source);
  check(is_present(source),
        "{}: there is no such file or folder, nor a built-in model of that name (such as resnet18, resnet50, vit_b_16, "
        "yolov8n, yolo11s-seg, yolo26n or convnet)",
        source.string());
  check(source.filename() != "config.json", "{}: name the model's folder, not a file in it", source.string());
  const auto model = loader.from_file(WeightFile::open(source, loader.key_of_source()));
  return without_leftovers(model);
}

std::shared_ptr<nn::Module> load_model_from_memory(std::span<const std::byte> contents, const LoadOptions& options) {
  Loader loader(options);
  const std::string_view text(reinterpret_cast<const char*>(contents.data()), contents.size());
  const auto model = loader.from_file(WeightFile::parse(text, "the model in memory", loader.key_of_source()));
  return without_leftovers(model);
}

}  // namespace wick
