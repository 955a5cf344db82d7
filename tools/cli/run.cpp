#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/nn/module.h>
#include <wick/safetensors.h>

#include <nlohmann/json.hpp>

#include "open_model.h"
#include "output.h"

namespace wick::cli {
namespace {

TensorTree select_inputs(const NamedTensors& file, const OpenModel& model, const Options& options) {
  const std::vector<nn::InputSpec>& specs = model.module->input_specs;
  std::vector<Tensor> inputs;
  for (const nn::InputSpec& spec : specs) {
    const bool is_only_one = specs.size() == 1 && file.size() == 1;
    check(is_only_one || file.contains(spec.name), "{}: none of its {} tensors is named '{}', as the model's input is",
          options.input, file.size(), spec.name);
    const Tensor& input = is_only_one ? file.begin()->second : file.at(spec.name);
    // Converting raw pixels would silently skip their normalisation.
    check(is_floating_point(input.dtype()) == is_floating_point(spec.dtype),
          "{}: the input holds {}, but the model takes {}", options.input, input.dtype(), spec.dtype);
    inputs.push_back(input.to(model.device, spec.dtype == DType::f32 ? model.dtype : spec.dtype));
  }
  return inputs.size() == 1 ? TensorTree(inputs[0]) : TensorTree(inputs);
}

}  // namespace

void run(const Options& options) {
  refuse_to_overwrite_inputs(options);
  const NamedTensors file = load_safetensors(options.input).tensors;
  const OpenModel model = open_model(options);
  const InferenceMode inference;

  NamedTensors outputs;
  std::size_t index = 0;
  for (const Tensor& output : (*model.module)(select_inputs(file, model, options)).leaves()) {
    // 16-bit results are widened, since NumPy cannot read bf16.
    const DType dtype = is_floating_point(output.dtype()) ? promote_types(output.dtype(), DType::f32) : output.dtype();
    outputs.set(nn::output_name(*model.module, index++), output.to(dtype));
  }
  save_safetensors(options.output, outputs);

  Json summary = Json::object();
  for (const auto& [name, output] : outputs) {
    summary[name] = {{"dtype", to_string(output.dtype())}, {"shape", to_json(output.shape())}};
    if (!options.json) fmt::print("{}: {} {}\n", printable(name), output.dtype(), output.shape());
  }
  if (options.json) print_json({{"file", options.output}, {"outputs", summary}});
}

}  // namespace wick::cli
