#include "onnx_models.h"

#include <fmt/format.h>
#include <wick/classify.h>
#include <wick/internal/check.h>
#include <wick/internal/json.h>
#include <wick/predictor.h>
#include <wick/preprocess.h>

#include <charconv>

namespace wick {
namespace {

using nlohmann::json;

constexpr std::int64_t kLargestSide = 16384;

/// Reads a quoted text from the front of `rest`, and gives it in JSON's spelling.
std::string take_text(std::string_view& rest) {
  const char quote = rest[0];
  std::string text = "\"";
  for (rest.remove_prefix(1); !rest.empty() && rest[0] != quote; rest.remove_prefix(1)) {
    if (rest[0] != '\\' || rest.size() == 1) {
      text += rest[0] == '"' ? "\\\"" : rest.substr(0, 1);
      continue;
    }
    rest.remove_prefix(1);
    text += rest[0] == '\'' ? "'" : rest[0] == 'x' ? "\\u00" : rest[0] == 'U' ? "\\\\U" : std::string{'\\', rest[0]};
  }
  rest.remove_prefix(rest.empty() ? 0 : 1);
  return text + '"';
}

/// Ultralytics writes each value as Python prints it.
json parse_python(std::string_view rest, const std::string& key) {
  std::string text;
  while (!rest.empty()) {
    if (rest[0] == '\'' || rest[0] == '"') {
      text += take_text(rest);
      continue;
    }
    const std::string_view word = rest.substr(0, std::max<std::size_t>(rest.find_first_of("{}[]():, '\""), 1));
    rest.remove_prefix(word.size());
    if (rest.starts_with(':') && word != " ") {
      text += fmt::format("\"{}\"", word);
    } else {
      text += word == "True"    ? "true"
              : word == "False" ? "false"
              : word == "None"  ? "null"
              : word == "("     ? "["
              : word == ")"     ? "]"
                                : word;
    }
  }
  return parse_json(text, fmt::format("the metadata's '{}'", key));
}

class Metadata {
 public:
  explicit Metadata(const std::map<std::string, std::string>& entries) : entries_(entries) {}

  std::string text(const std::string& key) const { return entries_.contains(key) ? entries_.at(key) : ""; }
  json value(const std::string& key, const json& absent) const {
    return text(key).empty() ? absent : parse_python(text(key), key);
  }

 private:
  const std::map<std::string, std::string>& entries_;
};

std::vector<std::string> class_names(const json& names) {
  std::vector<std::string> result;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const json& name = names.is_array() ? names[i] : names.at(std::to_string(i));
    result.push_back(name.is_string() ? name.get<std::string>() : name.dump());
  }
  return result;
}

void follow_ultralytics(nn::OnnxModel& model, const Metadata& metadata, Task task) {
  nn::InputSpec& input = model.input_specs[0];
  const auto sides = metadata.value("imgsz", {640, 640}).get<std::array<std::int64_t, 2>>();
  const Shape usual{1, metadata.value("channels", 3).get<std::int64_t>(), sides[0], sides[1]};
  const auto stride = metadata.value("stride", 32).get<std::int64_t>();
  for (const std::int64_t size : {usual[1], usual[2], usual[3], stride})
    check(size > 0 && size <= kLargestSide, "the metadata have a size of {}, outside 1 to {}", size, kLargestSide);
  for (std::int64_t dim = 1; dim < 4; ++dim) input.shape[dim] = input.is_fixed(dim) ? input.shape[dim] : usual[dim];

  const std::vector<std::string> names = class_names(metadata.value("names", json::array()));
  model.attributes[kNamesAttribute] = names;
  if (task == Task::classify) {
    const std::size_t channels = input.shape[1] == 1 ? 1 : 3;
    model.attributes[kScoringAttribute] = Scoring::probabilities;
    model.attributes[kPreprocessingAttribute] = ImagePreprocessing{.resize = input.shape[2],
                                                                   .crop = input.shape[2],
                                                                   .mean = std::vector(channels, 0.0),
                                                                   .deviation = std::vector(channels, 1.0)};
    return;
  }
  const bool is_detr =
      metadata.text("head").starts_with("RTDETR") || metadata.text("description").find("rtdetr") != std::string::npos;
  const auto& nodes = model.source().nodes;
  // Older files do not say so, but only a head without NMS picks its best.
  const bool selects =
      std::any_of(nodes.begin(), nodes.end(), [](const onnx::Node& node) { return node.type == "TopK"; });
  model.attributes[kDetectorAttribute] =
      DetectorSpec{.task = task,
                   .classes = std::ssize(names),
                   .stride = stride,
                   .end_to_end = selects,
                   .keypoint_size = metadata.value("kpt_shape", {17, 3}).at(1).get<std::int64_t>(),
                   .is_detr = is_detr};
}

}  // namespace

std::shared_ptr<nn::OnnxModel> build_onnx(onnx::Model source) {
  auto model = std::make_shared<nn::OnnxModel>(std::move(source));
  const Metadata metadata(model->source().metadata);
  const bool takes_images = model->input_specs.size() == 1 && model->input_specs[0].shape.size() == 4;
  try {
    for (const Task task : {Task::classify, Task::detect, Task::segment, Task::pose, Task::obb}) {
      if (takes_images && metadata.text("task") == to_string(task) && !metadata.text("names").empty())
        follow_ultralytics(*model, metadata, task);
    }
  } catch (const json::exception& error) {
    fail("its metadata are damaged: {}", reason_of(error));
  }
  return model;
}

std::string describe_onnx(const nn::OnnxModel& model) {
  const std::string bytes = onnx::serialize(model.source());
  return fmt::format("{:02x}",
                     fmt::join(std::span(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()), ""));
}

std::shared_ptr<nn::OnnxModel> rebuild_onnx(std::string_view description) {
  std::string bytes(description.size() / 2, 0);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char* const digits = &description[2 * i];
    check(std::from_chars(digits, digits + 2, reinterpret_cast<unsigned char&>(bytes[i]), 16).ptr == digits + 2,
          "the architecture is damaged: its graph is not in hexadecimal");
  }
  return build_onnx(onnx::parse(bytes, {.allows_missing_data = true}));
}

}  // namespace wick
