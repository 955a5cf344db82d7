#include <wick/environment.h>
#include <wick/internal/check.h>
#include <wick/model_info.h>

#include <nlohmann/json.hpp>

#include "open_model.h"
#include "output.h"

namespace wick::cli {

void info(const Options& options) {
  const OpenModel model = open_model(options);
  ModelInfo facts = model_info(*model.module, {.detailed = options.detailed, .inputs = model.input_shape});
  facts.name = printable(options.model);
  if (!options.json) return fmt::print("{} at {}\n", to_string(facts), model.input_shape);

  Json summary{{"model", options.model},       {"layers", facts.layers}, {"parameters", facts.parameters},
               {"gradients", facts.gradients}, {"gflops", facts.gflops}, {"shape", to_json(model.input_shape)}};
  for (const ParameterInfo& row : facts.details) {
    summary["details"].push_back({{"name", row.name},
                                  {"type", row.type},
                                  {"gradient", row.gradient},
                                  {"parameters", row.count},
                                  {"shape", to_json(row.shape)},
                                  {"mean", row.mean},
                                  {"deviation", row.deviation},
                                  {"dtype", to_string(row.dtype)}});
  }
  print_json(summary);
}

void env(const Options& options) {
  const Environment facts = collect_env();
  fmt::print("{}", options.json ? facts.json() + "\n" : facts.text());
}

}  // namespace wick::cli
