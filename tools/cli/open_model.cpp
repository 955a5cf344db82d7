#include "open_model.h"

#include <wick/compile.h>
#include <wick/load_model.h>
#include <wick/select_device.h>

#include <filesystem>

#include "hub.h"

namespace wick::cli {

OpenModel open_model(const Options& options) {
  const Device device = select_device(options.device);
  std::error_code ignored;
  const bool is_remote = !std::filesystem::exists(options.model, ignored) && is_hub_id(options.model);
  const std::filesystem::path source = is_remote
                                           ? fetch_from_hub(options.model, /*with_weights=*/options.weights.empty())
                                           : std::filesystem::path(options.model);

  std::shared_ptr<nn::Module> model = load_model(source, {.weights = options.weights});
  model->to(device, options.dtype);
  return {.module = options.eager ? model : attempt_compile(model, device),
          .device = device,
          .has_seeded_weights = options.weights.empty() && !std::filesystem::exists(source / "config.json", ignored),
          .input_shape = options.shape.value_or(model->input_specs.at(0).shape)};
}

}  // namespace wick::cli
