#pragma once

#include <wick/data/dataset.h>
#include <wick/data/transforms.h>
#include <wick/distributed.h>
#include <wick/named_tensors.h>

#include <iterator>
#include <optional>

namespace wick::data {

/// Makes a batch of samples.
using Collate = std::function<TensorTree(const std::vector<TensorTree>&)>;

/// Stacks the samples' tensors, which must agree in shape, and keeps their nesting.
WICK_API TensorTree collate_stacked(const std::vector<TensorTree>& samples);

/// For samples that are lists: stacks the first entries, and makes each later one a list, such as of boxes.
WICK_API TensorTree collate_ragged(const std::vector<TensorTree>& samples);

/// Gives a rank every `world_size`-th sample of an epoch's order. Between them the ranks see
/// the batches of one process, with the same augmentation.
struct DistributedSampler {
  int rank = distributed::get_rank();
  int world_size = distributed::get_world_size();
  /// Repeats a few samples so that all ranks take the same steps, as training needs. Without it each sample counts
  /// once, as validation needs.
  bool pads = true;
  /// Whether `batch_size` is that of all ranks together, and not of each.
  bool splits_batches = false;
};

struct LoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  bool drop_last = false;

  /// For the order and for the transforms; by default that of `default_generator()`, or 0 with a sampler.
  std::optional<std::uint64_t> seed{};

  /// Background threads that prepare batches; with 0, the calling thread does.
  int workers = 1;

  /// Batches that each worker may be ahead.
  int prefetch = 2;

  Transform transform{};
  Collate collate = collate_stacked;
  std::optional<DistributedSampler> sampler{};
};

/// Each `for (const TensorTree& batch : loader)` is a new epoch. Batches depend on the seed, the epoch and their
/// position alone. An error in a worker is thrown where its batch is due.
class WICK_API DataLoader {
 public:
  class Iterator {
   public:
    const TensorTree& operator*() const { return *batch_; }
    void operator++() { batch_ = loader_->next(); }
    bool operator==(std::default_sentinel_t /*end*/) const { return !batch_; }

   private:
    friend class DataLoader;
    explicit Iterator(DataLoader& loader) : loader_(&loader), batch_(loader.next()) {}

    DataLoader* loader_;
    std::optional<TensorTree> batch_;
  };

  explicit DataLoader(std::shared_ptr<const Dataset> dataset, LoaderOptions options = {});
  DataLoader(DataLoader&&) noexcept;
  ~DataLoader();

  Iterator begin();
  static std::default_sentinel_t end() { return {}; }

  /// Batches in an epoch.
  std::int64_t size() const;

  /// The epochs that have ended, and the batches of the current one that have been handed out.
  std::int64_t epoch() const;
  std::int64_t position() const;

  NamedTensors state_dict() const;

  /// The next loop goes on after the last batch that the saved loader had handed out.
  void load_state_dict(const NamedTensors& state);

 private:
  std::optional<TensorTree> next();

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wick::data
