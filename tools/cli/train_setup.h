#pragma once

#include <wick/checkpoint.h>

#include "commands.h"
#include "train_data.h"

namespace wick::cli {

/// All that decides the course of a run, besides its model. A checkpoint keeps it.
struct TrainSettings {
  std::string model;
  std::string data;
  std::uint64_t seed = 0;
  std::int64_t epochs = 0;
  std::int64_t batch = 0;
  std::int64_t patience = 0;
  double lr = 0;

  /// How many times faster a new head on trained layers learns.
  double head_boost = 1;
  bool flip = true;
  bool halves_optimizer = false;
  bool syncs_norms = false;
  std::string dtype;

  std::string to_json() const;
};

struct TrainSetup {
  TrainSettings settings;
  TrainData data;

  /// With the data's classes, and the preprocessing that it is trained for.
  std::shared_ptr<nn::Module> model;
};

/// Fills in what the options leave open from the data and the model.
TrainSetup set_up_new_run(const Options& options);

/// Options that contradict the saved run are an error; only the epochs, the patience, the halving, the norms'
/// synchronisation and the data's place may change.
TrainSetup set_up_resumed_run(const Options& options, const Checkpoint& checkpoint);

}  // namespace wick::cli
