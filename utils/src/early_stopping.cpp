#include <wick/early_stopping.h>
#include <wick/internal/check.h>
#include <wick/internal/scalar_state.h>

#include <cmath>

namespace wick {

EarlyStopping::EarlyStopping(std::int64_t patience) : patience(patience) {
  check(patience >= 0, "EarlyStopping: the patience is {}; use 0 to never stop", patience);
}

bool EarlyStopping::operator()(std::int64_t epoch, std::optional<double> fitness) {
  if (!fitness) return false;
  if (!std::isnan(*fitness) && (!best_fitness || *fitness > *best_fitness)) {
    best_fitness = fitness;
    best_epoch = epoch;
  }
  possible_stop = patience > 0 && epoch - best_epoch >= patience - 1;
  return patience > 0 && epoch - best_epoch >= patience;
}

NamedTensors EarlyStopping::state_dict() const {
  return {{"best_fitness", scalar_state(best_fitness.value_or(std::nan("")))},
          {"best_epoch", scalar_state(best_epoch)},
          {"possible_stop", scalar_state(possible_stop)}};
}

void EarlyStopping::load_state_dict(const NamedTensors& state) {
  const auto fitness = state.at("best_fitness").item<double>();
  const auto epoch = state.at("best_epoch").item<std::int32_t>();
  possible_stop = state.at("possible_stop").item<bool>();
  best_fitness = std::isnan(fitness) ? std::nullopt : std::optional(fitness);
  best_epoch = epoch;
}

}  // namespace wick
