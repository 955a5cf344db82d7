#include <wick/autocast.h>
#include <wick/data/loader.h>
#include <wick/grad_mode.h>
#include <wick/internal/arithmetic.h>
#include <wick/internal/check.h>
#include <wick/internal/scalar_state.h>
#include <wick/log.h>
#include <wick/ops/random.h>
#include <wick/parallel.h>

#include <set>

#include "prefetcher.h"

namespace wick::data {
namespace {

struct Batch {
  std::optional<TensorTree> tensors;  ///< empty if no sample could be read
  std::vector<std::pair<std::int64_t, std::string>> unreadable;
};

/// How an epoch's positions fall into batches, which count all ranks' samples.
struct Division {
  Division(std::int64_t samples, const LoaderOptions& options)
      : sampler(options.sampler.value_or(DistributedSampler{0, 1})),
        batch_size(options.batch_size * (sampler.splits_batches ? 1 : sampler.world_size)),
        positions(sampler.pads && !options.drop_last ? round_up(samples, sampler.world_size) : samples),
        batches(options.drop_last ? positions / batch_size : ceil_div(positions, batch_size)) {}

  DistributedSampler sampler;
  std::int64_t batch_size;
  std::int64_t positions;
  std::int64_t batches;
};

/// One pass over a data set. It has a random stream of its own, in which the order, each sample and each batch have a
/// stretch of 2^32 blocks.
class Epoch {
 public:
  Epoch(const Dataset& dataset, const LoaderOptions& options, std::uint64_t seed, std::int64_t number)
      : dataset_(dataset),
        options_(options),
        size_(dataset.size()),
        division_(size_, options),
        key_(seed + (number + 1) * 0x9e3779b97f4a7c15U) {
    Generator generator(key_);
    if (options.shuffle) order_ = randperm(size_, Device::cpu(), generator).to_vector<std::int64_t>();
  }

  Batch operator()(std::int64_t number) const {
    // The same on a worker as on the caller's thread, whatever scopes that is in.
    const NoGrad no_grad;
    const Autocast full_precision{AutocastState{}};
    const DefaultDevice device(Device::cpu());
    const ThreadCount threads(options_.workers > 0 ? 1 : get_num_threads());
    Generator generator;
    const DefaultGenerator own(generator);
    const auto seek = [&](std::int64_t stretch) {
      generator.seek({key_, static_cast<std::uint64_t>(stretch + 1) << 32U});
    };

    Batch batch;
    std::vector<TensorTree> samples;
    const auto read = [&](std::int64_t position) {
      const std::int64_t index = options_.shuffle ? order_[position % size_] : position % size_;
      seek(position % size_);
      try {
        TensorTree sample = dataset_.get(index);
        samples.push_back(options_.transform ? options_.transform(sample) : std::move(sample));
      } catch (const UnreadableSample& error) {
        batch.unreadable.emplace_back(index, error.what());
      }
    };
    const DistributedSampler& sampler = division_.sampler;
    const std::int64_t first = number * division_.batch_size;
    const std::int64_t end = first + std::min(division_.batch_size, division_.positions - first);
    for (std::int64_t position = first; position < end; ++position) {
      if (position % sampler.world_size == sampler.rank) read(position);
    }
    // A rank that skipped a step would leave the others waiting.
    const bool must_deliver = sampler.pads && sampler.world_size > 1;
    for (std::int64_t spare = 0; must_deliver && samples.empty() && spare < size_; ++spare) read(first + spare);
    seek(size_ + number * sampler.world_size + sampler.rank);
    if (!samples.empty()) batch.tensors = options_.collate(samples);
    return batch;
  }

 private:
  const Dataset& dataset_;
  const LoaderOptions& options_;
  std::int64_t size_;
  Division division_;
  std::uint64_t key_;
  std::vector<std::int64_t> order_;
};

}  // namespace

struct DataLoader::State {
  std::shared_ptr<const Dataset> dataset;
  LoaderOptions options;
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  std::int64_t position = 0;
  bool resumes = false;
  std::set<std::int64_t> unreadable;
  std::optional<Prefetcher<Batch>> batches;

  Division division() const { return {dataset->size(), options}; }
};

DataLoader::DataLoader(std::shared_ptr<const Dataset> dataset, LoaderOptions options)
    : state_(std::make_unique<State>()) {
  check(dataset != nullptr && options.collate != nullptr, "DataLoader: the data set or the collate function is null");
  check(options.batch_size > 0 && options.prefetch > 0 && options.workers >= 0 && options.workers <= kMaxThreads,
        "DataLoader: batch_size {} and prefetch {} must be positive, and workers {} from 0 to {}", options.batch_size,
        options.prefetch, options.workers, kMaxThreads);
  if (const std::optional<DistributedSampler>& sampler = options.sampler) {
    check(sampler->rank >= 0 && sampler->rank < sampler->world_size && options.batch_size <= INT32_MAX,
          "DataLoader: there is no rank {} among {}, or batch_size {} is too large", sampler->rank, sampler->world_size,
          options.batch_size);
  }
  // Ranks often seed their generators differently, but must agree on the order.
  if (options.sampler && !options.seed) options.seed = 0;
  state_->seed = options.seed.value_or(default_generator().position().seed);
  state_->dataset = std::move(dataset);
  state_->options = std::move(options);
}

DataLoader::DataLoader(DataLoader&&) noexcept = default;
DataLoader::~DataLoader() = default;

std::int64_t DataLoader::size() const { return state_->division().batches; }
std::int64_t DataLoader::epoch() const { return state_->epoch; }
std::int64_t DataLoader::position() const { return state_->position; }

DataLoader::Iterator DataLoader::begin() {
  State& state = *state_;
  const bool was_abandoned = !std::exchange(state.resumes, false) && state.position > 0;
  if (was_abandoned) {
    ++state.epoch;
    state.position = 0;
  }
  const LoaderOptions& options = state.options;
  state.batches.emplace(Epoch(*state.dataset, options, state.seed, state.epoch), state.position, size(),
                        options.workers, std::int64_t{options.workers} * options.prefetch);
  return Iterator(*this);
}

std::optional<TensorTree> DataLoader::next() {
  State& state = *state_;
  check(state.batches.has_value(), "DataLoader: this loop's epoch has ended or was replaced by a loaded state");
  while (state.position < size()) {
    ++state.position;
    Batch batch = state.batches->take();
    for (const auto& [index, reason] : batch.unreadable) {
      if (state.unreadable.insert(index).second)
        log_message(LogLevel::warning, fmt::format("skipped a sample: {}", reason));
      check(std::ssize(state.unreadable) < state.dataset->size(), "none of the {} samples could be read; the last: {}",
            state.dataset->size(), reason);
    }
    if (batch.tensors) return std::move(batch.tensors);
  }
  state.batches.reset();
  ++state.epoch;
  state.position = 0;
  return std::nullopt;
}

NamedTensors DataLoader::state_dict() const {
  return {{"seed", scalar_state(state_->seed)},
          {"epoch", scalar_state(state_->epoch)},
          {"position", scalar_state(state_->position)},
          {"samples", scalar_state(state_->dataset->size())},
          {"batch_size", scalar_state(state_->division().batch_size)}};
}

void DataLoader::load_state_dict(const NamedTensors& state) {
  const auto number = [&](std::string_view name) { return state.at(name).item<std::int64_t>(); };
  const std::int64_t seed = number("seed");
  const std::int64_t epoch = number("epoch");
  const std::int64_t position = number("position");
  // Between epochs, the data and the batch size are free to change.
  check(position == 0 ||
            (number("samples") == state_->dataset->size() && number("batch_size") == state_->division().batch_size),
        "the loader was saved inside an epoch of {} samples in batches of {}, but now has {} in batches of {}",
        number("samples"), number("batch_size"), state_->dataset->size(), state_->division().batch_size);
  check(epoch >= 0 && epoch < std::int64_t{1} << 62 && position >= 0 && position <= size(),
        "the loader cannot stand at batch {} of epoch {}", position, epoch);
  state_->batches.reset();
  state_->seed = static_cast<std::uint64_t>(seed);
  state_->epoch = epoch;
  state_->position = position;
  state_->resumes = true;
}

}  // namespace wick::data
