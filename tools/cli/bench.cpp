#include <wick/internal/check.h>
#include <wick/wick.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "open_model.h"
#include "output.h"
#include "peak_memory.h"
#include "ranks.h"

namespace wick::cli {
namespace {

constexpr int kWarmUpRuns = 5;
constexpr std::int64_t kTrainingBatch = 16;

/// The nearest-rank percentile.
double percentile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values[static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size()))) - 1];
}

/// One step of SGD with momentum on the mean of the outputs, under autocast for a 16-bit dtype.
std::function<void()> training_step(const OpenModel& model, const TensorTree& input, DType dtype) {
  model.module->train().requires_grad_();  // a stripped model is frozen
  // The rate is small because that loss has no minimum, and the weights must stay ordinary numbers.
  const auto optimizer =
      std::make_shared<optim::SGD>(model.module->parameters(), optim::SgdOptions{.lr = 1e-5, .momentum = 0.9});
  return [=] {
    const Autocast mixed(model.device, dtype, size_of(dtype) == 2);
    Tensor loss = zeros({}, Device::cpu());
    for (const Tensor& output : (*model.module)(input).leaves()) {
      if (output.requires_grad()) loss = loss + mean(output);
    }
    optimizer->zero_grad();
    loss.backward();
    optimizer->step();
  };
}

}  // namespace

void bench(const Options& options) {
  const bool trains = options.times_training;
  const DType dtype = options.dtype.value_or(DType::f32);
  const int runs = options.runs.value_or(trains ? 20 : 100);
  const Ranks ranks(options);
  Options loading = options;
  loading.device = to_string(ranks.device());
  loading.eager = options.eager || trains;
  if (trains) loading.dtype = promote_types(dtype, DType::f32);
  const double loading_starts = time_sync(Device::cpu());
  OpenModel model = [&] {
    const auto first = torch_distributed_zero_first();
    return open_model(loading);
  }();
  const double load = 1e3 * (time_sync(model.device) - loading_starts);
  if (trains) model.module = ranks.spread(model.module);
  if (trains && !options.shape && !model.input_shape.empty() && !model.module->input_specs[0].is_fixed(0))
    model.input_shape[0] = kTrainingBatch;

  const GradMode mode(trains);
  const TensorTree input = ExampleInputs(model.input_shape).tensors(*model.module);
  const std::function<void()> pass = trains ? training_step(model, input, dtype) : [&] { (*model.module)(input); };
  const auto time_one_pass = [&] {
    const double start = time_sync(model.device);
    pass();
    return 1e3 * (time_sync(model.device) - start);
  };
  const double first = time_one_pass();
  for (int run = 0; run < std::min(kWarmUpRuns, runs); ++run) time_one_pass();
  std::vector<double> times(runs);
  std::generate(times.begin(), times.end(), time_one_pass);

  if (!ranks.leads()) return;
  auto* const compiled = dynamic_cast<nn::Compiled*>(model.module.get());
  const std::shared_ptr<const Plan> plan = compiled != nullptr ? compiled->plan_for(input) : nullptr;
  const double median = percentile(times, 0.5);
  const double p99 = percentile(times, 0.99);
  const Json summary{{"model", options.model},
                     {"median_ms", median},
                     {"p99_ms", p99},
                     {"load_ms", load},
                     {"first_ms", first},
                     {"runs", runs},
                     {"peak_mb", peak_megabytes()},
                     {"shape", to_json(model.input_shape)},
                     {"dtype", to_string(dtype)},
                     {"device", to_string(model.device)},
                     {"threads", get_num_threads()},
                     {"ranks", ranks.group().world_size()},
                     {"compiled", plan != nullptr},
                     {"train", trains}};
  if (options.json) return print_json(summary);
  fmt::print(
      "{}: median {:.3f} ms, p99 {:.3f} ms, first {:.1f} ms, peak {:.0f} MB ({} runs, {} {}, {}, {} thread(s), {})\n",
      printable(options.model), median, p99, first, peak_megabytes(), runs, dtype, model.input_shape, model.device,
      get_num_threads(),
      trains ? "SGD steps"
      : plan ? "compiled"
             : "eager");
}

}  // namespace wick::cli
