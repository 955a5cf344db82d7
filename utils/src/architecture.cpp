#include "architecture.h"

#include <wick/classify.h>
#include <wick/nn/models/convnet.h>
#include <wick/nn/models/resnet.h>
#include <wick/nn/models/vit.h>
#include <wick/nn/models/yolo.h>
#include <wick/nn/wrapper.h>
#include <wick/preprocess.h>

#include <algorithm>

#include "described_modules.h"
#include "onnx_models.h"

namespace wick {
namespace {

using nlohmann::json;
using Names = std::initializer_list<std::string_view>;

/// Copies fields to JSON. With `Reader`, it lets one list of a struct's fields serve both ways.
struct Writer {
  json fields = json::object();

  template <class T>
  void operator()(const char* key, const T& value) {
    fields[key] = value;
  }

  template <class Enum>
  void operator()(const char* key, Enum value, Names names) {
    fields[key] = names.begin()[static_cast<std::size_t>(value)];
  }
};

struct Reader {
  ConfigObject fields;

  template <class T>
  void operator()(const char* key, T& value) const {
    value = fields.get(key, value);
  }

  template <class T>
  void operator()(const char* key, std::vector<T>& values) const {
    values = fields.list(key, values);
  }

  template <class Enum>
  void operator()(const char* key, Enum& value, Names names) const {
    const auto name = fields.get<std::string>(key, "");
    const auto* const found = std::find(names.begin(), names.end(), name);
    check(found != names.end(), "'{}' is '{:.60}', which this Wick does not know", key, name);
    value = static_cast<Enum>(found - names.begin());
  }
};

template <class Field>
void visit(nn::ResNetConfig& config, Field& field) {
  field("bottleneck", config.bottleneck);
  field("depths", config.depths);
  field("widths", config.widths);
  field("reduction", config.reduction);
  field("groups", config.groups);
  field("in_channels", config.in_channels);
  field("stem_width", config.stem_width);
  field("num_classes", config.num_classes);
  field("stride_in_first_stage", config.stride_in_first_stage);
  field("stride_in_first_convolution", config.stride_in_first_convolution);
  field("keys", config.keys, {"torchvision", "transformers"});
}

template <class Field>
void visit(nn::ConvNetConfig& config, Field& field) {
  field("in_channels", config.in_channels);
  field("num_classes", config.num_classes);
}

template <class Field>
void visit(nn::ViTConfig& config, Field& field) {
  field("image_size", config.image_size);
  field("patch_size", config.patch_size);
  field("in_channels", config.in_channels);
  field("width", config.width);
  field("depth", config.depth);
  field("heads", config.heads);
  field("mlp_width", config.mlp_width);
  field("num_classes", config.num_classes);
  field("eps", config.eps);
  field("dropout", config.dropout);
  field("attention_dropout", config.attention_dropout);
  field("qkv_bias", config.qkv_bias);
  field("approximates_gelu", config.approximates_gelu);
}

template <class Field>
void visit(Task& task, Field& field) {
  field("task", task, {"classify", "detect", "segment", "pose", "obb"});
}

template <class Field>
void visit(ImagePreprocessing& steps, Field& field) {
  field("fit", steps.fit, {"none", "shortest_edge", "squash"});
  field("resize", steps.resize);
  field("crop", steps.crop);
  field("interpolation", steps.interpolation, {"bilinear", "bicubic"});
  field("rounds_margin_down", steps.rounds_margin_down);
  field("scale", steps.scale);
  field("mean", steps.mean);
  field("deviation", steps.deviation);
}

template <class Field>
void visit(Scoring& scoring, Field& field) {
  field("function", scoring, {"softmax", "sigmoid", "raw", "probabilities"});
}

template <class T>
json written(T value) {
  Writer writer;
  visit(value, writer);
  return writer.fields;
}

template <class T>
T read(const ConfigObject& description, const char* key) {
  T value{};
  Reader reader{description.object(key)};
  visit(value, reader);
  return value;
}

using Modules = std::map<std::string, nn::Module*>;

Modules modules_of(const nn::Module& model) {
  const auto list = const_cast<nn::Module&>(model).named_modules();
  return {list.begin(), list.end()};
}

/// By path, what `fuse` and `initialize_weights` have done to the modules of `model`.
json describe_changes(const nn::Module& original, const nn::Module& model) {
  json changes = json::object();
  const Modules before = modules_of(original);
  for (const auto& [path, module] : modules_of(model)) {
    const auto* const layer = dynamic_cast<const nn::WeightedLayer*>(module);
    const auto* const old = before.contains(path) ? dynamic_cast<const nn::WeightedLayer*>(before.at(path)) : nullptr;
    if (layer == nullptr || old == nullptr) continue;
    const auto* const norm = dynamic_cast<const nn::BatchNorm*>(layer);
    if (norm == nullptr) {
      if (layer->bias.defined() && !old->bias.defined()) changes[path]["bias"] = true;
    } else if (norm->is_folded()) {
      changes[path]["folded"] = true;
    } else if (norm->extra_repr() != old->extra_repr()) {
      changes[path]["eps"] = norm->options.eps;
      if (norm->options.momentum) changes[path]["momentum"] = *norm->options.momentum;
    }
  }
  return changes;
}

void apply_changes(nn::Module& model, const ConfigObject& changes) {
  const Modules modules = modules_of(model);
  for (const auto& [path, value] : changes.fields().items()) {
    const ConfigObject change = changes.object(path);
    auto* const layer = modules.contains(path) ? dynamic_cast<nn::WeightedLayer*>(modules.at(path)) : nullptr;
    if (layer == nullptr) fail("the architecture changes '{:.200}', which is none of its layers", path);
    auto* const norm = dynamic_cast<nn::BatchNorm*>(layer);
    if (norm == nullptr) {
      if (change.get("bias", false)) layer->bias = nn::make_parameter(empty({layer->weight.size(0)}));
    } else if (change.get("folded", false)) {
      norm->mark_folded();
    } else {
      norm->options.eps = change.get("eps", norm->options.eps);
      norm->options.momentum = change.has("momentum") ? std::optional(change.get("momentum", 0.0)) : std::nullopt;
    }
  }
}

/// Null if it has a layer that cannot be described.
json describe_yolo(const nn::Yolo& model) {
  json description{{"family", "yolo"}, {"config", written(model.task())}, {"modules", describe_modules(model.model)}};
  // A number where a layer takes one tensor, and otherwise a list.
  for (const auto& [sources, is_list] : model.routes())
    description["routes"].push_back(is_list ? json(sources) : json(sources[0]));
  // Such as the box decoder's fixed convolution. That all are frozen is a checkpoint's to say.
  const NamedTensors parameters = model.named_parameters();
  std::vector<std::string> frozen;
  for (const auto& [key, parameter] : parameters) {
    if (!parameter.requires_grad()) frozen.push_back(key);
  }
  if (frozen.size() < parameters.size()) description["frozen"] = frozen;
  return description["modules"].is_null() ? json() : description;
}

std::shared_ptr<nn::Module> build_yolo(const ConfigObject& fields) {
  auto model = std::make_shared<nn::Yolo>(read<Task>(fields, "config"), Shape{1, 3, 640, 640});
  try {
    const json& routes = fields.fields().at("routes");
    const auto layers = std::dynamic_pointer_cast<nn::Sequential>(build_modules(fields.fields().at("modules")));
    check(layers && layers->size() == routes.size(), "the architecture is damaged: its layers and routes do not match");
    for (const auto& layer : *layers) {
      const json& route = routes.at(model->routes().size());
      model->append(layer, {(route.is_array() ? route : json::array({route})).get<std::vector<std::int64_t>>(),
                            route.is_array()});
    }
  } catch (const json::exception& error) {
    fail("the architecture is damaged: {}", reason_of(error));
  }
  const NamedTensors parameters = model->named_parameters();
  for (const std::string& key : fields.list<std::string>("frozen", {})) parameters.at(key).requires_grad_(false);
  return model;
}

/// Null unless the model is of a family that a config describes, and has no layer replaced by another.
json describe_by_config(const nn::Module& model) {
  json description;
  if (const auto* resnet = dynamic_cast<const nn::ResNet*>(&model)) {
    description = {{"family", "resnet"}, {"config", written(resnet->config())}};
  } else if (const auto* convnet = dynamic_cast<const nn::ConvNet*>(&model)) {
    description = {{"family", "convnet"}, {"config", written(convnet->config())}};
  } else if (const auto* vit = dynamic_cast<const nn::ViT*>(&model)) {
    description = {{"family", "vit"}, {"config", written(vit->config())}};
  } else {
    return nullptr;
  }
  if (json changes = describe_changes(*build_architecture(description), model); !changes.empty())
    description["changes"] = std::move(changes);
  // Printing shows each layer's settings, so it also shows a stride or an activation that was changed afterwards.
  return to_string(*build_architecture(description)) == to_string(model) ? description : json();
}

}  // namespace

std::optional<std::string> describe_architecture(const nn::Module& model) {
  const auto* const yolo = dynamic_cast<const nn::Yolo*>(&unwrap_model(model));
  const auto* const imported = dynamic_cast<const nn::OnnxModel*>(&unwrap_model(model));
  json description = yolo != nullptr ? describe_yolo(*yolo) : describe_by_config(unwrap_model(model));
  if (imported != nullptr) description = {{"family", "onnx"}, {"graph", describe_onnx(*imported)}};
  if (description.is_null()) return std::nullopt;
  if (const auto* names = model.attribute<std::vector<std::string>>(kNamesAttribute)) description["names"] = *names;
  if (const auto* steps = model.attribute<ImagePreprocessing>(kPreprocessingAttribute))
    description["preprocessing"] = written(*steps);
  if (const auto* scoring = model.attribute<Scoring>(kScoringAttribute)) description["scoring"] = written(*scoring);
  if (!model.input_specs.empty())
    description["input_shape"] = std::vector(model.input_specs[0].shape.begin(), model.input_specs[0].shape.end());
  return description.dump(-1, ' ', false, json::error_handler_t::replace);  // a folder's name need not be UTF-8
}

std::shared_ptr<nn::Module> build_architecture(const json& description) {
  const ConfigObject fields(description);
  const auto family = fields.get<std::string>("family", "");
  const DefaultDevice without_weights(Device::meta());
  std::shared_ptr<nn::Module> model;
  if (family == "resnet") model = std::make_shared<nn::ResNet>(read<nn::ResNetConfig>(fields, "config"));
  if (family == "convnet") model = std::make_shared<nn::ConvNet>(read<nn::ConvNetConfig>(fields, "config"));
  if (family == "vit") model = std::make_shared<nn::ViT>(read<nn::ViTConfig>(fields, "config"));
  if (family == "yolo") model = build_yolo(fields);
  if (family == "onnx") model = rebuild_onnx(fields.get<std::string>("graph", ""));
  check(model != nullptr, "the architecture is '{:.60}', which this Wick does not know", family);
  apply_changes(*model, fields.object("changes"));

  if (fields.has("names")) model->attributes[kNamesAttribute] = fields.list<std::string>("names", {});
  if (fields.has("preprocessing"))
    model->attributes[kPreprocessingAttribute] = read<ImagePreprocessing>(fields, "preprocessing");
  if (fields.has("scoring")) model->attributes[kScoringAttribute] = read<Scoring>(fields, "scoring");
  if (fields.has("input_shape") && !model->input_specs.empty())
    model->input_specs[0].shape = Shape(std::span<const std::int64_t>(fields.list<std::int64_t>("input_shape", {})));
  return model;
}

}  // namespace wick
