#include "ranks.h"

#include <wick/internal/check.h>
#include <wick/wick.h>

#include "output.h"

namespace wick::cli {
namespace {

/// A process alone takes all the devices that it is given. Ranks take one each, by default of all the host's GPUs.
std::vector<Device> devices_of_rank(const std::string& spec, const distributed::ProcessGroup& group) {
  std::vector<Device> devices = select_devices(spec);
  if (group.world_size() == 1 || devices[0].is_cpu()) return devices;
  const int gpus = spec.empty() ? cuda::device_count() : 0;
  for (int gpu = 1; gpu < gpus; ++gpu) devices.push_back(Device::cuda(gpu));
  // Slurm can show each task a GPU of its own, which all of them then call the first.
  if (gpus == 1 && std::getenv("SLURM_STEP_NUM_TASKS") != nullptr) return devices;
  check(std::ssize(devices) >= group.local_size(),
        "this host has {} ranks but {} GPU(s) for them; start a rank for each GPU, or give --device cpu",
        group.local_size(), devices.size());
  return {devices[group.local_rank()]};
}

}  // namespace

Ranks::Ranks(const Options& options) {
  if (group_->world_size() > 1) report_as_rank(group_->rank());
  if (options.threads) set_num_threads(*options.threads);
  devices_ = devices_of_rank(options.device, *group_);
}

bool Ranks::leaves_one_alone(std::int64_t samples) const {
  return chunk(empty({samples}, Device::meta()), std::ssize(devices_)).back().size(0) == 1;
}

std::shared_ptr<nn::Module> Ranks::spread(std::shared_ptr<nn::Module> model) const {
  if (group_->world_size() > 1) return std::make_shared<nn::DistributedDataParallel>(model);
  if (devices_.size() > 1) return std::make_shared<nn::DataParallel>(model, nn::DataParallelOptions{devices_});
  return model;
}

std::vector<double> Ranks::add_up(const std::vector<double>& numbers) const {
  return group_->all_reduce(tensor(numbers, Device::cpu())).to_vector<double>();
}

std::string Ranks::share(std::string_view text) const {
  std::string shared(text);
  shared.resize(group_->broadcast(full({}, std::ssize(text), Device::cpu())).item<std::int64_t>());
  group_->broadcast(from_blob(reinterpret_cast<std::uint8_t*>(shared.data()), {std::ssize(shared)}));
  return shared;
}

}  // namespace wick::cli
