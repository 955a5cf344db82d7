#pragma once

#include <wick/internal/check.h>
#include <wick/ops/update.h>
#include <wick/optim/optimizer.h>

#include <cmath>
#include <limits>

// What sets the optimizers apart: their options, the names of their state, and the settings of step number `step`.
namespace wick::optim {

/// An option, and the value that it must stay below. None may be negative.
struct Field {
  std::string_view name;
  double* number = nullptr;
  double limit = std::numeric_limits<double>::infinity();
  bool* flag = nullptr;
};

using StateNames = FixedVector<std::string_view, 3>;

inline std::vector<Field> fields_of(SgdOptions& sgd) {
  return {{"lr", &sgd.lr},
          {"momentum", &sgd.momentum},
          {"dampening", &sgd.dampening},
          {"weight_decay", &sgd.weight_decay},
          {.name = "nesterov", .flag = &sgd.nesterov}};
}

inline StateNames state_of(const SgdOptions& sgd) {
  return sgd.momentum != 0 ? StateNames{"momentum_buffer"} : StateNames{};
}

inline SgdUpdate settings_of(const SgdOptions& sgd, std::int64_t step) {
  check(!sgd.nesterov || (sgd.momentum > 0 && sgd.dampening == 0), "SGD: nesterov needs a momentum, and no dampening");
  // The momentum starts as the first gradient itself.
  return {sgd.lr, sgd.momentum, step == 1 ? 0 : sgd.dampening, sgd.weight_decay, sgd.nesterov};
}

template <bool Decoupled>
std::vector<Field> fields_of(BasicAdamOptions<Decoupled>& adam) {
  return {{"lr", &adam.lr},
          {"beta1", &adam.betas.first, 1},
          {"beta2", &adam.betas.second, 1},
          {"eps", &adam.eps},
          {Decoupled ? "decoupled_weight_decay" : "weight_decay", &adam.weight_decay},
          {.name = "amsgrad", .flag = &adam.amsgrad}};
}

template <bool Decoupled>
StateNames state_of(const BasicAdamOptions<Decoupled>& adam) {
  return adam.amsgrad ? StateNames{"exp_avg", "exp_avg_sq", "max_exp_avg_sq"} : StateNames{"exp_avg", "exp_avg_sq"};
}

template <bool Decoupled>
AdamUpdate settings_of(const BasicAdamOptions<Decoupled>& adam, std::int64_t step) {
  const auto correction = [&](double beta) { return 1 - std::pow(beta, static_cast<double>(step)); };
  return {.step_size = adam.lr / correction(adam.betas.first),
          .beta1 = adam.betas.first,
          .beta2 = adam.betas.second,
          .root_of_correction = std::sqrt(correction(adam.betas.second)),
          .eps = adam.eps,
          .weight_decay = Decoupled ? 0 : adam.weight_decay,
          .shrink = Decoupled ? 1 - adam.lr * adam.weight_decay : 1,
          .amsgrad = adam.amsgrad};
}

inline std::vector<Field> fields_of(RmspropOptions& rmsprop) {
  return {{"lr", &rmsprop.lr},
          {"alpha", &rmsprop.alpha, 1},
          {"eps", &rmsprop.eps},
          {"weight_decay", &rmsprop.weight_decay},
          {"momentum", &rmsprop.momentum},
          {.name = "centered", .flag = &rmsprop.centered}};
}

inline StateNames state_of(const RmspropOptions& rmsprop) {
  StateNames names{"square_avg"};
  if (rmsprop.momentum != 0) names.push_back("momentum_buffer");
  if (rmsprop.centered) names.push_back("grad_avg");
  return names;
}

inline RmspropUpdate settings_of(const RmspropOptions& rmsprop, std::int64_t /*step*/) {
  return {rmsprop.lr, rmsprop.alpha, rmsprop.eps, rmsprop.weight_decay, rmsprop.momentum, rmsprop.centered};
}

}  // namespace wick::optim
