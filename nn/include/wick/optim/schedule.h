#pragma once

#include <wick/optim/optimizer.h>

#include <functional>

namespace wick::optim {

/// A linear rise from `start_factor` of the rate to all of it. The schedule proper starts after it, at its step 0.
struct Warmup {
  std::int64_t steps = 0;
  double start_factor = 0.01;
};

/// Sets each group's learning rate from the one that it had at the start and from the number of steps. The optimizer
/// must outlive it.
class WICK_API LRScheduler {
 public:
  using Rule = std::function<double(double initial_lr, std::int64_t step)>;

  LRScheduler(Optimizer& optimizer, Rule rule, const Warmup& warmup = {});

  /// Call after the optimizer's step, or after each epoch.
  void step();

  std::int64_t last_epoch() const { return step_; }
  std::vector<double> get_last_lr() const;

  NamedTensors state_dict() const;
  void load_state_dict(const NamedTensors& state);

 private:
  void apply();

  Optimizer* optimizer_;
  Rule rule_;
  Warmup warmup_;
  std::vector<double> initial_lrs_;
  std::int64_t step_ = 0;
};

/// The initial rate times `factor(step)`.
struct WICK_API LambdaLR : LRScheduler {
  LambdaLR(Optimizer& optimizer, std::function<double(std::int64_t)> factor, const Warmup& warmup = {});
};

/// Multiplies by `gamma` every `step_size` steps.
struct WICK_API StepLR : LRScheduler {
  StepLR(Optimizer& optimizer, std::int64_t step_size, double gamma = 0.1, const Warmup& warmup = {});
};

/// Multiplies by `gamma` at each milestone.
struct WICK_API MultiStepLR : LRScheduler {
  MultiStepLR(Optimizer& optimizer, std::vector<std::int64_t> milestones, double gamma = 0.1,
              const Warmup& warmup = {});
};

/// Half a cosine, down to `eta_min` in `t_max` steps.
struct WICK_API CosineAnnealingLR : LRScheduler {
  CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, double eta_min = 0, const Warmup& warmup = {});
};

}  // namespace wick::optim

namespace wick {

/// Half a cosine from `y1` at step 0 to `y2` at `steps`, which it then holds: a factor for `optim::LambdaLR`.
WICK_API std::function<double(double)> one_cycle(double y1 = 0, double y2 = 1, double steps = 100);

}  // namespace wick
