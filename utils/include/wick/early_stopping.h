#pragma once

#include <wick/named_tensors.h>

#include <optional>

namespace wick {

/// Tells when the fitness has not risen for `patience` epochs; with 0, never.
class WICK_API EarlyStopping {
 public:
  explicit EarlyStopping(std::int64_t patience = 50);

  /// Whether to stop after this epoch. An epoch without a fitness never stops, and NaN is never the best.
  bool operator()(std::int64_t epoch, std::optional<double> fitness);

  /// What has been seen, without the patience.
  NamedTensors state_dict() const;
  void load_state_dict(const NamedTensors& state);

  std::int64_t patience;
  std::optional<double> best_fitness;
  std::int64_t best_epoch = 0;

  /// Whether the next epoch may be the last.
  bool possible_stop = false;
};

}  // namespace wick
