#pragma once

#include <wick/distributed.h>
#include <wick/nn/module.h>

#include "commands.h"

namespace wick::cli {

/// This process's part in a command that `mpirun` or `srun` may have started several times.
class Ranks {
 public:
  explicit Ranks(const Options& options);

  distributed::ProcessGroup& group() const { return *group_; }
  /// Whether this rank is the one that prints and saves.
  bool leads() const { return group_->rank() == 0; }
  /// Where this rank's model and data go.
  Device device() const { return devices_[0]; }

  /// The devices of all ranks.
  std::int64_t parts() const { return group_->world_size() * std::ssize(devices_); }
  /// Whether one of this process's devices would get a single one of `samples`.
  bool leaves_one_alone(std::int64_t samples) const;

  /// The model, wrapped so that it trains on all of this process's devices, or together with the other ranks.
  std::shared_ptr<nn::Module> spread(std::shared_ptr<nn::Module> model) const;

  /// The sums of all ranks' numbers.
  std::vector<double> add_up(const std::vector<double>& numbers) const;
  /// The leader's text.
  std::string share(std::string_view text) const;

 private:
  distributed::Job job_;
  std::shared_ptr<distributed::ProcessGroup> group_ = distributed::world();
  std::vector<Device> devices_;
};

}  // namespace wick::cli
