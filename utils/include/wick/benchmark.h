#pragma once

#include <wick/nn/module.h>

#include <chrono>

namespace wick {

using Seconds = std::chrono::duration<double>;

/// "1.500s", "2.000ms" or "3.000us".
WICK_API std::string format_time(Seconds time);

struct BenchmarkOptions {
  int num_calling_threads = 1;
  std::int64_t num_warmup_iters = 10;  ///< on each thread
  std::int64_t num_iters = 100;        ///< on all threads together
};

struct ExecutionStats {
  double latency_avg_ms = 0;
  std::int64_t num_iters = 0;
  double iters_per_second = 0;
  double total_time_seconds = 0;
};

WICK_API std::string to_string(const ExecutionStats& stats);
WICK_API std::ostream& operator<<(std::ostream& stream, const ExecutionStats& stats);

/// Calls one model from several threads at once, as a server would. Each call is in inference mode, with the autocast
/// and the number of threads of the benchmark's caller.
class WICK_API ThroughputBenchmark {
 public:
  /// The model must outlive this.
  explicit ThroughputBenchmark(nn::Module& model) : model_(&model) {}

  /// The calls take the inputs in turn.
  void add_input(const TensorTree& inputs) { inputs_.push_back(inputs); }

  TensorTree run_once(const TensorTree& inputs) const;

  /// Several threads need a model in eval mode. If a call throws, so does this.
  ExecutionStats benchmark(const BenchmarkOptions& options = {}) const;

 private:
  nn::Module* model_;
  std::vector<TensorTree> inputs_;
};

}  // namespace wick
