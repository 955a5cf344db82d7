#include <wick/internal/check.h>
#include <wick/load_model.h>
#include <wick/nn/compiled.h>
#include <wick/select_device.h>

#include <algorithm>

#include "boundary.h"

namespace wick::c {
namespace {

TensorTree as_tree(const std::vector<Tensor>& inputs) {
  return inputs.size() == 1 ? TensorTree(inputs[0]) : TensorTree(inputs);
}

TensorSpec usual_input(const WickModel& model, std::size_t index) {
  const nn::InputSpec& spec = model.module->input_specs[index];
  return TensorSpec::contiguous(spec.shape, spec.dtype == DType::f32 ? model.dtype : spec.dtype, model.device);
}

Tensor as_input(const WickModel& model, std::size_t index, const Tensor& given) {
  const DType dtype = usual_input(model, index).dtype;
  // Converting raw pixels would silently skip their normalisation.
  check(is_floating_point(given.dtype()) == is_floating_point(dtype), "input {} holds {}, but the model takes {}",
        index, given.dtype(), dtype);
  return given.to(model.device, dtype);
}

/// Without data; `layouts` may be null.
TensorTree example_inputs(const WickModel& model, const WickLayout* layouts) {
  std::vector<Tensor> inputs(model.module->input_specs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = as_input(
        model, i, Tensor::placeholder(layouts != nullptr ? spec_of(layouts[i], model.device) : usual_input(model, i)));
  return as_tree(inputs);
}

std::vector<TensorSpec> output_specs(const WickModel& model, const TensorTree& example) {
  std::vector<TensorSpec> specs;
  for (const Tensor& output : unwrap_model (*model.module)(example).leaves()) specs.push_back(output.spec().packed());
  return specs;
}

/// An imported model may take none of the sizes that were guessed for it, or have shapes that depend on values. Its
/// outputs then have no dimensions here.
std::vector<TensorSpec> usual_outputs(const WickModel& model) {
  try {
    return output_specs(model, example_inputs(model, nullptr));
  } catch (const Error&) {
    const auto* const names = model.module->attribute<std::vector<std::string>>(nn::kOutputsAttribute);
    if (names == nullptr) throw;
    return {names->size(), TensorSpec::contiguous({}, model.dtype, model.device)};
  }
}

template <class Load>
WickStatus open_model(const WickModelOptions* given, WickModel** result, const Load& load) {
  return guarded([&] {
    required(result, "model");
    const WickModelOptions options = given != nullptr ? *given : WickModelOptions{};
    const auto text = [](const char* maybe) { return maybe != nullptr ? maybe : ""; };
    auto model = std::make_unique<WickModel>(
        WickModel{nullptr, select_device(text(options.device)), dtype_of(options.dtype), options.threads});
    const CallScope scope(model->device, model->threads, nullptr);
    model->module = load(
        {.weights = text(options.weights), .dtype = promote_types(model->dtype, DType::f32), .key = text(options.key)});
    model->module->to(model->device, model->dtype);
    for (const TensorSpec& spec : usual_outputs(*model))
      model->outputs.emplace_back(nn::output_name(*model->module, model->outputs.size()), spec);
    if (options.eager == 0) model->module = std::make_shared<nn::Compiled>(model->module);
    *result = model.release();
  });
}

bool suits(const Tensor& tensor, const TensorSpec& spec) {
  return tensor.device() == spec.device && tensor.spec().same_layout(spec);
}

void deliver(const Tensor& result, const Tensor& target, std::size_t index) {
  check(target.shape() == result.shape() && is_floating_point(target.dtype()) == is_floating_point(result.dtype()),
        "output {} is {} of {}, which does not fit the tensor given for it, {} of {}", index, result.dtype(),
        result.shape(), target.dtype(), target.shape());
  if (result.identity() != target.identity()) target.copy_(result);
}

std::vector<Tensor> run(const WickModel& model, const std::vector<Tensor>& inputs, WickTensor* const* targets) {
  auto* const compiled = dynamic_cast<nn::Compiled*>(model.module.get());
  const std::shared_ptr<const Plan> plan = compiled != nullptr ? compiled->plan_for(as_tree(inputs)) : nullptr;
  if (!plan) return (*model.module)(as_tree(inputs)).leaves();
  std::vector<Tensor> results;
  for (const TensorSpec& spec : plan->output_specs()) {
    const WickTensor* const target = targets[results.size()];
    results.push_back(target != nullptr && suits(target->tensor, spec) ? target->tensor : Tensor(spec));
  }
  plan->run_into(inputs, results);
  return results;
}

}  // namespace
}  // namespace wick::c

using namespace wick;
using namespace wick::c;

WickStatus wick_model_load(const char* source, const WickModelOptions* options, WickModel** model) {
  return open_model(options, model,
                    [&](const LoadOptions& loading) { return load_model(&required(source, "source"), loading); });
}

WickStatus wick_model_load_from_memory(const void* contents, size_t size, const WickModelOptions* options,
                                       WickModel** model) {
  return open_model(options, model, [&](const LoadOptions& loading) {
    return load_model_from_memory({&required(static_cast<const std::byte*>(contents), "contents"), size}, loading);
  });
}

void wick_model_free(WickModel* model) { delete model; }

size_t wick_model_input_count(const WickModel* model) {
  return model != nullptr ? model->module->input_specs.size() : 0;
}
size_t wick_model_output_count(const WickModel* model) { return model != nullptr ? model->outputs.size() : 0; }

WickStatus wick_model_input(const WickModel* model, size_t index, const char** name, WickLayout* layout) {
  return guarded([&] {
    const std::vector<nn::InputSpec>& specs = required(model, "model").module->input_specs;
    check(index < specs.size(), "there is no input {} among the model's {}", index, specs.size());
    report(layout, layout_of(usual_input(*model, index)));
    report(name, specs[index].name.c_str());
  });
}

WickStatus wick_model_output(const WickModel* model, size_t index, const char** name, WickLayout* layout) {
  return guarded([&] {
    const auto& outputs = required(model, "model").outputs;
    check(index < outputs.size(), "there is no output {} among the model's {}", index, outputs.size());
    report(layout, layout_of(outputs[index].second));
    report(name, outputs[index].first.c_str());
  });
}

WickStatus wick_model_compile(const WickModel* model, const WickLayout* inputs, WickLayout* outputs) {
  return guarded([&] {
    required(model, "model");
    const CallScope scope(model->device, model->threads, nullptr);
    const TensorTree example = example_inputs(*model, inputs);
    auto* const compiled = dynamic_cast<nn::Compiled*>(model->module.get());
    const std::shared_ptr<const Plan> plan = compiled != nullptr ? compiled->declare(example) : nullptr;
    const std::vector<TensorSpec> specs = plan ? plan->output_specs() : output_specs(*model, example);
    if (outputs != nullptr) std::transform(specs.begin(), specs.end(), outputs, layout_of);
  });
}

WickStatus wick_model_run(const WickModel* model, WickTensor* const* inputs, WickTensor** outputs, void* stream) {
  return guarded([&] {
    required(model, "model");
    const CallScope scope(model->device, model->threads, stream);
    required(inputs, "inputs");
    required(outputs, "outputs");
    std::vector<Tensor> arguments(wick_model_input_count(model));
    for (std::size_t i = 0; i < arguments.size(); ++i)
      arguments[i] = as_input(*model, i, required(inputs[i], "inputs[i]").tensor);
    const std::vector<Tensor> results = run(*model, arguments, outputs);
    std::vector<std::unique_ptr<WickTensor>> made(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (outputs[i] != nullptr) deliver(results[i], outputs[i]->tensor, i);
      if (outputs[i] == nullptr) made[i] = std::make_unique<WickTensor>(WickTensor{results[i]});
    }
    for (std::size_t i = 0; i < made.size(); ++i) outputs[i] = made[i] ? made[i].release() : outputs[i];
  });
}
