#include <wick/environment.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/model_info.h>
#include <wick/ops.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "open_model.h"
#include "output.h"

namespace wick::cli {
namespace {

/// "11,689,512".
std::string with_commas(std::int64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

/// Prints a row for each parameter unless `quiet`, and returns the rows.
Json describe_parameters(nn::Module& model, bool quiet) {
  const NoGrad no_grad;
  const NamedTensors parameters = model.named_parameters();
  std::size_t width = 0;
  for (const auto& [name, parameter] : parameters) width = std::max(width, name.size());
  if (!quiet)
    fmt::print("{:{}}  {:12} {:9} {:>11}  {:20} {:>10} {:>10}  dtype\n", "name", width, "type", "gradient",
               "parameters", "shape", "mean", "deviation");

  Json rows = Json::array();
  for (const auto& [name, parameter] : parameters) {
    const std::size_t dot = name.rfind('.');
    const std::string type = model.get_submodule(name.substr(0, dot == std::string::npos ? 0 : dot)).type_name();
    const Tensor values = parameter.to(DType::f64);
    const auto average = mean(values).item<double>();
    const Tensor centered = values - average;
    const double deviation =
        std::sqrt(sum(centered * centered).item<double>() / static_cast<double>(values.numel() - 1));
    rows.push_back({{"name", name},
                    {"type", type},
                    {"gradient", parameter.requires_grad()},
                    {"parameters", parameter.numel()},
                    {"shape", std::vector(parameter.shape().begin(), parameter.shape().end())},
                    {"mean", average},
                    {"deviation", deviation},
                    {"dtype", to_string(parameter.dtype())}});
    if (quiet) continue;
    fmt::print("{:{}}  {:12} {:9} {:>11}  {:20} {:10.3g} {:10.3g}  {}\n", name, width, type, parameter.requires_grad(),
               with_commas(parameter.numel()), to_string(parameter.shape()), average, deviation, parameter.dtype());
  }
  return rows;
}

}  // namespace

void info(const Options& options) {
  Options uncompiled = options;
  uncompiled.eager = true;
  const OpenModel opened = open_model(uncompiled);
  nn::Module& model = *opened.module;
  const std::int64_t layers = get_num_layers(model);
  const std::int64_t parameters = get_num_params(model);
  const std::int64_t gradients = get_num_gradients(model);
  const double gflops = get_flops(model, opened.input_shape);

  Json summary{
      {"model", options.model},   {"layers", layers},
      {"parameters", parameters}, {"gradients", gradients},
      {"gflops", gflops},         {"shape", std::vector(opened.input_shape.begin(), opened.input_shape.end())}};
  if (options.detailed) summary["details"] = describe_parameters(model, options.json);
  if (options.json) return print_json(summary);
  fmt::print("{}: {} layers, {} parameters, {} gradients, {:.4g} GFLOPs at {}\n", printable(options.model), layers,
             with_commas(parameters), with_commas(gradients), gflops, opened.input_shape);
}

void env(const Options& options) {
  Json facts = Json::object();
  for (const auto& [key, value] : collect_env()) {
    facts[key] = value;
    if (!options.json) fmt::print("{:20}{}\n", key, value);
  }
  if (options.json) print_json(facts);
}

}  // namespace wick::cli
