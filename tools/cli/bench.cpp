#include <wick/backend.h>
#include <wick/internal/check.h>
#include <wick/wick.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "open_model.h"
#include "output.h"

namespace wick::cli {
namespace {

constexpr int kWarmUpRuns = 5;
constexpr std::int64_t kTrainingBatch = 16;

/// The nearest-rank percentile.
double percentile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values[static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size()))) - 1];
}

/// Prints the median time of each kernel unless `quiet`, and returns the rows.
Json time_kernels(const Plan& plan, const Tensor& input, int runs, bool quiet) {
  std::vector<std::vector<double>> seconds(plan.steps().size());
  for (int run = 0; run < runs; ++run) {
    const std::vector<double> pass = plan.time_steps(input);
    for (std::size_t i = 0; i < pass.size(); ++i) seconds[i].push_back(pass[i]);
  }
  if (!quiet) fmt::print("{:>8} {:>8}  {:26} {:16} inputs\n", "ms", "GFLOP/s", "ops", "algorithm");
  Json rows = Json::array();
  for (std::size_t i = 0; i < seconds.size(); ++i) {
    const PlanStep& step = plan.steps()[i];
    const double ms = percentile(seconds[i], 0.5) * 1e3;
    std::string inputs;
    for (const Shape& shape : step.input_shapes) inputs += (inputs.empty() ? "" : " ") + to_string(shape);
    rows.push_back({{"ops", step.ops},
                    {"algorithm", step.algorithm},
                    {"inputs", inputs},
                    {"median_ms", ms},
                    {"gflops", step.flops / 1e9}});
    if (!quiet)
      fmt::print("{:8.3f} {:8.0f}  {:26} {:16} {}\n", ms, step.flops / ms / 1e6, step.ops, step.algorithm, inputs);
  }
  return rows;
}

/// One step of SGD with momentum on the mean of the outputs, under autocast for a 16-bit dtype.
std::function<void()> training_step(const OpenModel& model, const Tensor& input, DType dtype) {
  model.module->train();
  // The rate is small because that loss has no minimum, and the weights must stay ordinary numbers.
  const auto optimizer =
      std::make_shared<optim::SGD>(model.module->parameters(), optim::SgdOptions{.lr = 1e-5, .momentum = 0.9});
  return [=] {
    const Autocast mixed(model.device, dtype, size_of(dtype) == 2);
    Tensor loss = zeros({}, Device::cpu());
    for (const Tensor& output : (*model.module)(TensorTree(input)).leaves()) loss = loss + mean(output);
    optimizer->zero_grad();
    loss.backward();
    optimizer->step();
  };
}

/// The most memory that the process has held. `getrusage` would count the process that started it too.
double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

}  // namespace

void bench(const Options& options) {
  const bool trains = options.times_training;
  const DType dtype = options.dtype.value_or(DType::f32);
  const int runs = options.runs.value_or(trains ? 20 : 100);
  Options loading = options;
  loading.eager = options.eager || trains;
  if (trains) loading.dtype = promote_types(dtype, DType::f32);
  OpenModel model = open_model(loading);
  if (trains && !options.shape) model.input_shape[0] = kTrainingBatch;

  const GradMode mode(trains);
  const Tensor input = rand(model.input_shape, {model.dtype, model.device});
  const std::function<void()> pass =
      trains ? training_step(model, input, dtype) : [&] { (*model.module)(TensorTree(input)); };
  const auto time_one_pass = [&] {
    const auto start = std::chrono::steady_clock::now();
    pass();
    backend_of(model.device).synchronize(model.device.index());
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  };
  const double first = time_one_pass();
  for (int run = 0; run < std::min(kWarmUpRuns, runs); ++run) time_one_pass();
  std::vector<double> times(runs);
  std::generate(times.begin(), times.end(), time_one_pass);

  auto* const compiled = dynamic_cast<nn::Compiled*>(model.module.get());
  const std::shared_ptr<const Plan> plan = compiled != nullptr ? compiled->plan_for(input) : nullptr;
  const double median = percentile(times, 0.5);
  const double p99 = percentile(times, 0.99);
  Json summary{{"model", options.model},
               {"median_ms", median},
               {"p99_ms", p99},
               {"first_ms", first},
               {"runs", runs},
               {"peak_mb", peak_megabytes()},
               {"shape", std::vector(input.shape().begin(), input.shape().end())},
               {"dtype", to_string(dtype)},
               {"device", to_string(model.device)},
               {"threads", get_num_threads()},
               {"compiled", plan != nullptr},
               {"train", trains}};
  if (options.detailed && plan) summary["details"] = time_kernels(*plan, input, runs, options.json);
  if (options.json) return print_json(summary);
  fmt::print(
      "{}: median {:.3f} ms, p99 {:.3f} ms, first {:.1f} ms, peak {:.0f} MB ({} runs, {} {}, {}, {} thread(s), {})\n",
      printable(options.model), median, p99, first, peak_megabytes(), runs, dtype, input.shape(), model.device,
      get_num_threads(),
      trains ? "SGD steps"
      : plan ? "compiled"
             : "eager");
}

}  // namespace wick::cli
