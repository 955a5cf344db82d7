#include <wick/internal/check.h>
#include <wick/internal/scalar_state.h>
#include <wick/optim/schedule.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace wick::optim {
namespace {

std::int64_t positive(std::string_view name, std::int64_t value) {
  check(value > 0, "{} must be positive, not {}", name, value);
  return value;
}

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer, Rule rule, const Warmup& warmup)
    : optimizer_(&optimizer), rule_(std::move(rule)), warmup_(warmup) {
  check(warmup.steps >= 0 && warmup.start_factor >= 0, "a warm-up cannot have {} steps and a start_factor of {}",
        warmup.steps, warmup.start_factor);
  apply();
}

void LRScheduler::apply() {
  // A group that was added later joins at the current step.
  while (initial_lrs_.size() < optimizer_->group_count()) initial_lrs_.push_back(optimizer_->lr(initial_lrs_.size()));
  for (std::size_t group = 0; group < optimizer_->group_count(); ++group) {
    const double initial = initial_lrs_[group];
    optimizer_->lr(group) = step_ < warmup_.steps
                                ? initial * std::lerp(warmup_.start_factor, 1.0,
                                                      static_cast<double>(step_) / static_cast<double>(warmup_.steps))
                                : rule_(initial, step_ - warmup_.steps);
  }
}

void LRScheduler::step() {
  ++step_;
  apply();
}

std::vector<double> LRScheduler::get_last_lr() const {
  std::vector<double> rates(optimizer_->group_count());
  for (std::size_t group = 0; group < rates.size(); ++group) rates[group] = optimizer_->lr(group);
  return rates;
}

NamedTensors LRScheduler::state_dict() const {
  return {{"last_epoch", scalar_state(step_)}, {"base_lrs", tensor(initial_lrs_, Device::cpu())}};
}

void LRScheduler::load_state_dict(const NamedTensors& state) {
  const auto step = state.at("last_epoch").item<std::int64_t>();
  std::vector<double> rates = state.at("base_lrs").to_vector<double>();
  check(step >= 0 && step < std::int64_t{1} << 62 && rates.size() <= optimizer_->group_count(),
        "a schedule at step {} with {} groups does not fit an optimizer with {}", step, rates.size(),
        optimizer_->group_count());
  step_ = step;
  initial_lrs_ = std::move(rates);
  apply();
}

LambdaLR::LambdaLR(Optimizer& optimizer, std::function<double(std::int64_t)> factor, const Warmup& warmup)
    : LRScheduler(
          optimizer, [factor = std::move(factor)](double lr, std::int64_t step) { return lr * factor(step); }, warmup) {
}

StepLR::StepLR(Optimizer& optimizer, std::int64_t step_size, double gamma, const Warmup& warmup)
    : LRScheduler(
          optimizer,
          [gamma, size = positive("StepLR: step_size", step_size)](double lr, std::int64_t step) {
            return lr * std::pow(gamma, step / size);
          },
          warmup) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer, std::vector<std::int64_t> milestones, double gamma, const Warmup& warmup)
    : LRScheduler(
          optimizer,
          [gamma, milestones = std::move(milestones)](double lr, std::int64_t step) {
            return lr * std::pow(gamma, std::count_if(milestones.begin(), milestones.end(),
                                                      [&](std::int64_t milestone) { return milestone <= step; }));
          },
          warmup) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, double eta_min, const Warmup& warmup)
    : LRScheduler(
          optimizer,
          [eta_min, length = static_cast<double>(positive("CosineAnnealingLR: t_max", t_max))](double lr,
                                                                                               std::int64_t step) {
            return std::lerp(eta_min, lr, (1 + std::cos(std::numbers::pi * static_cast<double>(step) / length)) / 2);
          },
          warmup) {}

}  // namespace wick::optim

namespace wick {

std::function<double(double)> one_cycle(double y1, double y2, double steps) {
  check(steps >= 0, "one_cycle: steps is {}, but must be at least 0", steps);
  return [=](double step) {
    return step >= steps ? y2 : y1 + (y2 - y1) * (1 - std::cos(std::max(step, 0.0) * std::numbers::pi / steps)) / 2;
  };
}

}  // namespace wick
