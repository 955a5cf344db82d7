#include <wick/autocast.h>
#include <wick/cuda.h>
#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/internal/cuda_interface.h>
#include <wick/internal/mutex.h>
#include <wick/nn/data_parallel.h>
#include <wick/ops/join.h>
#include <wick/ops/random.h>
#include <wick/parallel.h>

#include <mutex>

#include "../survey.h"

namespace wick::nn {
namespace {

TensorTree moved(const TensorTree& tree, Device device) {
  std::vector<Tensor> leaves = tree.leaves();
  for (Tensor& leaf : leaves) leaf = leaf.defined() ? leaf.to(device) : leaf;
  return tree.with_leaves(leaves);
}

bool has_batch(const Tensor& tensor) { return tensor.defined() && tensor.dim() > 0; }

/// A batch that is too small leaves the last devices out.
std::vector<TensorTree> scatter(const TensorTree& inputs, const std::vector<Device>& devices, std::int64_t dim) {
  const std::vector<Tensor> leaves = inputs.leaves();
  const auto first = std::find_if(leaves.begin(), leaves.end(), has_batch);
  // What only has shapes is being counted or traced, and a split would hide the module's layers among its copies.
  if (devices.size() == 1 || first == leaves.end() || !first->has_data() || first->numel() == 0)
    return {moved(inputs, devices[0])};
  std::vector<std::vector<Tensor>> parts(chunk(*first, std::ssize(devices), dim).size(), leaves);
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (!has_batch(leaves[i])) continue;
    const std::vector<Tensor> pieces = chunk(leaves[i], std::ssize(devices), dim);
    check(pieces.size() == parts.size(), "DataParallel: inputs of {} and {} do not split alike along dimension {}",
          first->shape(), leaves[i].shape(), dim);
    for (std::size_t part = 0; part < parts.size(); ++part) parts[part][i] = pieces[part];
  }
  std::vector<TensorTree> trees;
  trees.reserve(parts.size());
  for (const std::vector<Tensor>& part : parts) trees.push_back(moved(inputs.with_leaves(part), devices[trees.size()]));
  return trees;
}

TensorTree gather(const std::vector<TensorTree>& results, Device device, std::int64_t dim) {
  std::vector<std::vector<Tensor>> pieces(results[0].leaves().size());
  for (const TensorTree& result : results) {
    check(result.same_structure(results[0]), "DataParallel: the module's copies returned differently nested results");
    const std::vector<Tensor> leaves = moved(result, device).leaves();
    for (std::size_t i = 0; i < leaves.size(); ++i) pieces[i].push_back(leaves[i]);
  }
  std::vector<Tensor> joined;
  for (const std::vector<Tensor>& own : pieces) {
    if (has_batch(own[0])) {
      joined.push_back(own.size() == 1 ? own[0] : cat(own, dim));
    } else {
      joined.push_back(own[0].defined() ? stack(own) : Tensor());
    }
  }
  return results[0].with_leaves(joined);
}

/// Each call gets the caller's modes and streams, and random numbers that do not depend on which thread is first.
void apply_in_parallel(const std::vector<std::shared_ptr<Module>>& replicas, const std::vector<Device>& devices,
                       std::vector<TensorTree>& values) {
  std::vector<std::optional<cuda::Stream>> streams(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (backend_of(devices[i]).name() == cuda::kBackendName) streams[i] = cuda::Stream::current(devices[i]);
  }
  Generator& callers = default_generator();
  const Generator::Position random = callers.position();
  const bool records = is_grad_enabled();
  const AutocastState autocast = autocast_state();
  const auto count = static_cast<int>(values.size());
  parallel_for(Mode::any_active() ? 1 : count, count, [&](std::int64_t i, int /*worker*/) {
    const GradMode same_mode(records);
    const Autocast same_autocast(autocast);
    std::optional<cuda::StreamGuard> same_stream;
    if (streams[i]) same_stream.emplace(*streams[i]);
    Generator own(random.seed + (random.block * count + i) * 0x9e3779b97f4a7c15U);
    const DefaultGenerator numbers(i == 0 ? callers : own);
    values[i] = (*replicas[i])(values[i]);
  });
}

}  // namespace

/// The copies that served the last inference, with their packed weights and plans.
struct DataParallel::Kept {
  Mutex mutex;
  std::pair<std::uint64_t, std::uint64_t> source;
  std::vector<std::shared_ptr<Module>> replicas;
};

DataParallel::DataParallel(std::shared_ptr<Module> module, DataParallelOptions options)
    : ModuleBase(std::move(module)), options_(std::move(options)), kept_(std::make_unique<Kept>()) {
  std::vector<Device>& devices = options_.devices;
  const int gpus = devices.empty() ? cuda::device_count() : 0;
  for (int gpu = 0; gpu < gpus; ++gpu) devices.push_back(Device::cuda(gpu));
  for (const Device device : devices)
    check(std::count(devices.begin(), devices.end(), device) == 1, "DataParallel: {} is listed twice", device);
  if (!devices.empty()) to(devices[0]);
}

DataParallel::DataParallel(const DataParallel& other)
    : ModuleBase(other), options_(other.options_), kept_(std::make_unique<Kept>()) {}
DataParallel::~DataParallel() = default;

std::vector<std::shared_ptr<Module>> DataParallel::replicas(std::size_t count) {
  const auto extend = [&](std::vector<std::shared_ptr<Module>>& copies) {
    if (copies.empty()) copies.push_back(module());
    while (copies.size() < count) {
      const Device device = devices()[copies.size()];
      copies.push_back(module()->clone([&](const Tensor& tensor) { return tensor.to(device); }));
    }
    return copies;
  };
  const Survey survey(*module());
  const std::pair source(survey.structure, survey.writes);
  const bool can_keep = !survey.needs_eager && !survey.has_volatile_tensor;
  const std::lock_guard lock(kept_->mutex);
  if (std::exchange(kept_->source, source) != source || !can_keep) kept_->replicas.clear();
  std::vector<std::shared_ptr<Module>> passing;
  return extend(can_keep ? kept_->replicas : passing);
}

TensorTree DataParallel::forward(const TensorTree& inputs) {
  if (devices().empty()) return (*module())(inputs);
  const Device output_device = options_.output_device.value_or(devices()[0]);
  std::vector<TensorTree> values = scatter(inputs, devices(), options_.dim);
  if (devices().size() == 1) return moved((*module())(values[0]), output_device);
  apply_in_parallel(values.size() == 1 ? std::vector{module()} : replicas(values.size()), devices(), values);
  return gather(values, output_device, options_.dim);
}

}  // namespace wick::nn
