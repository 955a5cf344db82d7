#include "open_model.h"

#include <wick/compile.h>
#include <wick/load_model.h>
#include <wick/select_device.h>

#include <algorithm>
#include <filesystem>

#include "hub.h"

namespace wick::cli {

LoadedModel find_model(const std::string& name, const std::string& weights) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const bool is_remote = !fs::exists(name, ignored) && is_hub_id(name);
  const fs::path source = is_remote ? fetch_from_hub(name, /*with_weights=*/weights.empty()) : fs::path(name);
  const std::vector<std::string_view> builtins = builtin_models();
  const bool is_builtin = std::find(builtins.begin(), builtins.end(), name) != builtins.end() &&
                          !fs::exists(source / "config.json", ignored);
  return {load_model(source, {.weights = weights}), is_builtin && weights.empty()};
}

OpenModel open_model(const Options& options) {
  const Device device = select_device(options.device);
  const DType dtype = options.dtype.value_or(DType::f32);
  const auto [model, has_seeded_weights] = find_model(options.model, options.weights);
  model->to(device, dtype);
  return {.module = options.eager ? model : attempt_compile(model, device),
          .device = device,
          .dtype = dtype,
          .has_seeded_weights = has_seeded_weights,
          .input_shape = options.shape.value_or(model->input_specs.at(0).shape)};
}

}  // namespace wick::cli
