#pragma once

#include <wick/nn/module.h>

namespace wick {

struct EmaOptions {
  double decay = 0.9999;

  /// The decay rises to its full value over about this many updates; with 0 it has it from the start.
  double tau = 2000;
  std::int64_t updates = 0;
};

/// An exponential moving average of a model's parameters and saved buffers. A `Checkpoint` saves and restores it.
class WICK_API ModelEMA {
 public:
  /// Wrappers, such as that of a compiled model, are left out.
  explicit ModelEMA(const nn::Module& model, const EmaOptions& options = {});

  /// `decay * (1 - exp(-count / tau))`.
  double decay(std::int64_t count) const;

  /// Moves the average towards `model` and copies its integer buffers. If the model has gained an infinity or a NaN,
  /// this changes nothing, warns, and returns false, as it does silently unless `enabled`.
  bool update(const nn::Module& model);

  /// `copy_attr` from `model` to the average.
  void update_attr(const nn::Module& model, const std::vector<std::string>& include = {},
                   const std::vector<std::string>& exclude = {"process_group", "reducer"});

  /// Frozen, in eval mode, and in f32 or wider.
  std::shared_ptr<nn::Module> ema;
  std::int64_t updates;
  bool enabled = true;

 private:
  EmaOptions options_;
  bool refused_last_ = false;
};

}  // namespace wick
