#include <wick/devices.h>
#include <wick/example_inputs.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/profiler.h>

#include <nlohmann/json.hpp>

#include "open_model.h"
#include "output.h"

namespace wick::cli {
namespace {

constexpr int kWarmUpRuns = 3;

KeyAverages per_pass(KeyAverages averages, int runs) {
  for (KeyAverages::Row& row : averages.rows) {
    for (double* value : {&row.seconds, &row.self_seconds, &row.flops}) *value /= runs;
    for (std::int64_t* value : {&row.calls, &row.bytes, &row.transferred_bytes}) *value /= runs;
  }
  return averages;
}

Json rows_of(const KeyAverages& averages, SortBy order, double peak) {
  Json rows = Json::array();
  for (const KeyAverages::Row& row : averages.sorted(order)) {
    rows.push_back({{"name", row.key},
                    {"calls", row.calls},
                    {"ms", 1e3 * row.self_seconds},
                    {"gflops", row.flops / 1e9},
                    {"share_of_peak", row.self_seconds > 0 ? row.flops / row.self_seconds / peak : 0},
                    {"bytes", row.bytes}});
  }
  return rows;
}

}  // namespace

void profile(const Options& options) {
  refuse_to_overwrite_inputs(options);
  const int runs = options.runs.value_or(10);
  const OpenModel model = open_model(options);
  const InferenceMode inference;
  const double peak = measure_peak_flops(model.device, model.dtype);
  const MemoryUsage memory(model.device);
  const TensorTree input = ExampleInputs(model.input_shape).tensors(*model.module);
  for (int run = 0; run < kWarmUpRuns; ++run) (*model.module)(input);
  Profiler profiler;
  for (int run = 0; run < runs; ++run) (*model.module)(input);
  if (!options.output.empty()) profiler.export_chrome_trace(options.output);

  const KeyAverages ops = per_pass(profiler.key_averages(GroupBy::op), runs);
  const KeyAverages layers = per_pass(profiler.key_averages(GroupBy::scope), runs);
  const double megabytes = static_cast<double>(memory.peak_bytes()) / 1e6;
  if (options.json) {
    return print_json({{"model", options.model},
                       {"runs", runs},
                       {"ms", 1e3 * ops.total().seconds},
                       {"gflops", ops.total().flops / 1e9},
                       {"peak_gflops_per_second", peak / 1e9},
                       {"peak_mb", megabytes},
                       {"ops", rows_of(ops, SortBy::self_time, peak)},
                       {"layers", rows_of(layers, SortBy::first_use, peak)}});
  }
  fmt::print("{}\n{}\n", layers.table({SortBy::first_use, layers.rows.size(), peak}),
             ops.table({SortBy::self_time, ops.rows.size(), peak}));
  fmt::print("{}: the mean of {} passes at {}; tensors take up to {:.1f} MB; {} peaks at {:.0f} GFLOP/s in {}\n",
             printable(options.model), runs, model.input_shape, megabytes, model.device, peak / 1e9, model.dtype);
}

}  // namespace wick::cli
