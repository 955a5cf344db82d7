#include "open_model.h"

#include <wick/compile.h>
#include <wick/internal/check.h>
#include <wick/select_device.h>

#include <algorithm>
#include <filesystem>

#include "hub.h"

namespace wick::cli {

LoadOptions load_options(const Options& options) {
  return {.weights = options.weights,
          .dtype = promote_types(options.dtype.value_or(DType::f32), DType::f32),
          .key = options.key,
          .end_to_end = options.end_to_end};
}

LoadedModel find_model(const std::string& name, const LoadOptions& options) {
  namespace fs = std::filesystem;
  const fs::path& weights = options.weights;
  std::error_code ignored;
  const bool is_remote = !fs::exists(name, ignored) && is_hub_id(name);
  const fs::path source = is_remote ? fetch_from_hub(name, /*with_weights=*/weights.empty()) : fs::path(name);
  return {load_model(source, options), is_builtin_model(source) && weights.empty()};
}

void refuse_to_overwrite_inputs(const Options& options) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::exists(options.output, ignored)) return;
  const fs::path folder = options.model;
  std::vector<fs::path> sources{options.input, folder / "config.json", folder / "preprocessor_config.json"};
  std::vector<fs::path> files{options.model, options.weights};
  for (const char* name : kWeightFileNames) files.push_back(folder / name);
  for (const fs::path& weights : files) {
    sources.push_back(weights);
    if (weights.extension() != ".json" || !fs::exists(weights, ignored)) continue;
    for (const std::string& shard : shard_names(weights)) sources.push_back(weights.parent_path() / shard);
  }
  for (const fs::path& source : sources) {
    check(!fs::equivalent(source, options.output, ignored),
          "{}: the output would overwrite a file that the command reads", options.output);
  }
}

OpenModel open_model(const Options& options) {
  const Device device = select_device(options.device);
  const DType dtype = options.dtype.value_or(DType::f32);
  const auto [model, has_seeded_weights] = find_model(options.model, load_options(options));
  model->to(device, dtype);
  return {.module = options.eager ? model
                                  : attempt_compile(
                                        model, device,
                                        {.mode = options.autotune ? CompileMode::max_autotune : CompileMode::standard}),
          .device = device,
          .dtype = dtype,
          .has_seeded_weights = has_seeded_weights,
          .input_shape = options.shape.value_or(model->input_specs.empty() ? Shape() : model->input_specs[0].shape)};
}

}  // namespace wick::cli
