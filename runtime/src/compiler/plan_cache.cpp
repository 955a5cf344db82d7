#include <wick/plan_cache.h>

#include <algorithm>
#include <list>
#include <mutex>

namespace wick {

struct PlanCache::State {
  struct Entry {
    std::shared_ptr<const Plan> plan;
    std::uint64_t structure;
  };

  std::size_t capacity = 0;
  PlanOptions options;
  mutable std::mutex mutex;
  std::list<Entry> entries;  ///< most recently used first

  std::shared_ptr<const Plan> find(const TensorTree& inputs, std::uint64_t structure) {
    const auto found = std::find_if(entries.begin(), entries.end(), [&](const Entry& entry) {
      return entry.structure == structure && entry.plan->matches(inputs) && entry.plan->is_current();
    });
    if (found == entries.end()) return nullptr;
    entries.splice(entries.begin(), entries, found);
    return found->plan;
  }
};

PlanCache::PlanCache(std::size_t capacity, const PlanOptions& options) : state_(std::make_unique<State>()) {
  state_->capacity = capacity;
  state_->options = options;
}

PlanCache::~PlanCache() = default;

std::shared_ptr<const Plan> PlanCache::plan_for(const TensorFunction& function, const TensorTree& inputs,
                                                std::uint64_t structure) {
  std::unique_lock lock(state_->mutex);
  if (auto plan = state_->find(inputs, structure)) return plan;
  state_->entries.remove_if(
      [&](const State::Entry& entry) { return entry.structure != structure || !entry.plan->is_current(); });

  lock.unlock();
  auto plan = std::make_shared<const Plan>(function, inputs, state_->options);
  lock.lock();

  if (auto built_meanwhile = state_->find(inputs, structure)) return built_meanwhile;
  state_->entries.push_front({plan, structure});
  if (state_->entries.size() > state_->capacity) state_->entries.pop_back();
  return plan;
}

std::size_t PlanCache::size() const {
  const std::lock_guard lock(state_->mutex);
  return state_->entries.size();
}

}  // namespace wick
