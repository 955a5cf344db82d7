#include <wick/autocast.h>
#include <wick/benchmark.h>
#include <wick/devices.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/parallel.h>

#include <atomic>
#include <future>
#include <ostream>

#include "model_options.h"

namespace wick {

std::string format_time(Seconds time) {
  const double seconds = time.count();
  if (seconds >= 1) return fmt::format("{:.3f}s", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.3f}ms", seconds * 1e3) : fmt::format("{:.3f}us", seconds * 1e6);
}

std::string to_string(const ExecutionStats& stats) {
  return fmt::format("{} calls in {}: {} each, {:.2f} a second", stats.num_iters,
                     format_time(Seconds(stats.total_time_seconds)), format_time(Seconds(stats.latency_avg_ms / 1e3)),
                     stats.iters_per_second);
}

std::ostream& operator<<(std::ostream& stream, const ExecutionStats& stats) { return stream << to_string(stats); }

TensorTree ThroughputBenchmark::run_once(const TensorTree& inputs) const {
  const InferenceMode inference;
  return (*model_)(inputs);
}

ExecutionStats ThroughputBenchmark::benchmark(const BenchmarkOptions& options) const {
  const int threads = options.num_calling_threads;
  check(!inputs_.empty(), "ThroughputBenchmark: there are no inputs; call add_input first");
  check(threads >= 1 && threads <= kMaxThreads && options.num_iters > 0 && options.num_warmup_iters >= 0,
        "ThroughputBenchmark: needs 1 to {} calling threads, and at least one iteration", kMaxThreads);
  for (nn::Module* const module : model_->modules()) {
    check(threads == 1 || !module->is_training(),
          "ThroughputBenchmark: threads cannot share a model in training mode; call eval() on it");
  }
  const Device device = input_options(*model_).device;

  // Returns the sum of the calls' times.
  const auto run_calls = [&](std::int64_t calls) {
    std::atomic<std::int64_t> next{0};
    const auto caller = [&, autocast = autocast_state(), count = get_num_threads()] {
      const Autocast same_autocast(autocast);
      const ThreadCount same_count(count);
      double seconds = 0;
      for (std::int64_t call = next++; call < calls; call = next++) {
        const double start = time_sync(Device::cpu());
        run_once(inputs_[call % std::ssize(inputs_)]);
        seconds += time_sync(device) - start;
      }
      return seconds;
    };
    std::vector<std::future<double>> others(threads - 1);
    for (std::future<double>& other : others) other = std::async(std::launch::async, caller);
    double seconds = caller();
    for (std::future<double>& other : others) seconds += other.get();
    return seconds;
  };
  run_calls(options.num_warmup_iters * threads);
  const double start = time_sync(device);
  const double busy = run_calls(options.num_iters);
  const double total = time_sync(device) - start;
  const auto calls = static_cast<double>(options.num_iters);
  return {1e3 * busy / calls, options.num_iters, calls / total, total};
}

}  // namespace wick
