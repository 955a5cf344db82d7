#include <wick/benchmark.h>
#include <wick/flop_counter.h>
#include <wick/internal/check.h>
#include <wick/internal/table.h>
#include <wick/model_info.h>
#include <wick/nn/compiled.h>
#include <wick/nn/models/onnx.h>
#include <wick/ops.h>
#include <wick/profiler.h>

#include <cmath>
#include <ostream>

#include "dry_run.h"

namespace wick {
namespace {

std::int64_t count_elements(const nn::Module& model, bool only_trainable) {
  std::int64_t count = 0;
  for (const Tensor& parameter : model.parameters())
    count += !only_trainable || parameter.requires_grad() ? parameter.numel() : 0;
  return count;
}

double flops_by_any_means(const nn::Module& model, const ExampleInputs& inputs) {
  try {
    return get_flops(model, inputs);
  } catch (const MissingData&) {
    return get_flops_with_torch_profiler(model, inputs);
  }
}

std::vector<ParameterInfo> describe_parameters(nn::Module& model) {
  const NoGrad no_grad;
  std::map<std::string, const nn::Module*> modules;
  for (const auto& [path, module] : model.named_modules()) modules[path] = module;
  std::vector<ParameterInfo> rows;
  for (const auto& [name, parameter] : model.named_parameters()) {
    std::string owner = name;
    do {
      const std::size_t dot = owner.rfind('.');
      owner.resize(dot == std::string::npos ? 0 : dot);
    } while (!modules.contains(owner));
    const Tensor values = parameter.to(promote_types(parameter.dtype(), DType::f32));
    const bool is_known = values.has_data() && values.numel() > 0;
    rows.push_back({name, modules[owner]->type_name(), parameter.requires_grad(), parameter.numel(), parameter.shape(),
                    is_known ? mean(values).item<double>() : std::nan(""),
                    is_known ? std(values).item<double>() : std::nan(""), parameter.dtype()});
  }
  return rows;
}

}  // namespace

std::int64_t get_num_params(const nn::Module& model) { return count_elements(model, false); }
std::int64_t get_num_gradients(const nn::Module& model) { return count_elements(model, true); }

double get_flops(const nn::Module& model, const ExampleInputs& inputs) {
  const TensorTree placeholders = inputs.placeholders(model);
  DryRun run(model);
  FlopCounterMode counter;
  try {
    (*run.model)(placeholders);
  } catch (const MissingData&) {
    throw MissingData(fmt::format(
        "get_flops: {} reads values, which shapes do not tell; use get_flops_with_torch_profiler", model.type_name()));
  }
  return counter.get_total_flops() / 1e9;
}

double get_flops_with_torch_profiler(const nn::Module& model, const ExampleInputs& inputs) {
  const TensorTree tensors = inputs.tensors(model);
  const TrialRun run(model);
  Profiler profiler;
  (*run.model)(tensors);
  return profiler.key_averages().total().flops / 1e9;
}

ModelInfo model_info(const nn::Module& model, const InfoOptions& options) {
  auto& walked = const_cast<nn::Module&>(model);
  ModelInfo info{.name = unwrap_model(model).type_name(),
                 .parameters = get_num_params(model),
                 .gradients = get_num_gradients(model),
                 .gflops = flops_by_any_means(model, options.inputs)};
  for (nn::Module* const module : walked.modules()) info.layers += module->named_children().empty() ? 1 : 0;
  if (const auto* const imported = dynamic_cast<const nn::OnnxModel*>(&unwrap_model(model)))
    info.layers = std::ssize(imported->source().nodes);
  if (options.detailed) info.details = describe_parameters(walked);
  return info;
}

std::string to_string(const ModelInfo& info) {
  TextTable table({"<name", "<type", "<gradient", ">parameters", "<shape", ">mean", ">deviation", "<dtype"});
  for (const ParameterInfo& row : info.details) {
    table.add({row.name, row.type, fmt::format("{}", row.gradient), with_commas(row.count), to_string(row.shape),
               fmt::format("{:.3g}", row.mean), fmt::format("{:.3g}", row.deviation),
               std::string(to_string(row.dtype))});
  }
  return fmt::format("{}{}: {} layers, {} parameters, {} gradients, {:.4g} GFLOPs",
                     info.details.empty() ? "" : table.to_string(), info.name, info.layers,
                     with_commas(info.parameters), with_commas(info.gradients), info.gflops);
}

std::ostream& operator<<(std::ostream& stream, const ModelInfo& info) { return stream << to_string(info); }

std::map<std::string, double> model_info_for_loggers(const nn::Module& model, const ExampleInputs& inputs,
                                                     std::optional<double> speed_ms) {
  if (!speed_ms) {
    nn::Compiled compiled(unwrap_model(model).clone());
    ThroughputBenchmark benchmark(compiled.eval());
    benchmark.add_input(inputs.tensors(model));
    speed_ms = benchmark.benchmark({.num_warmup_iters = 2, .num_iters = 10}).latency_avg_ms;
  }
  return {{"model/parameters", static_cast<double>(get_num_params(model))},
          {"model/GFLOPs", flops_by_any_means(model, inputs)},
          {"model/speed(ms)", *speed_ms}};
}

}  // namespace wick
