// Kernels over whole lists of tensors, which share one round of the threads.
#include <atomic>
#include <cmath>

#include "axes.h"
#include "kernels.h"
#include "loops.h"

namespace wick::cpu {
namespace {

constexpr std::int64_t kPieceElements = 2 * kTaskElements;

/// The task as far from the end of its worker's share as `task` is from the start.
std::int64_t mirrored(std::int64_t task, std::int64_t tasks, std::int64_t workers) {
  const std::int64_t share = ((task + 1) * workers - 1) / tasks;
  return tasks * share / workers + tasks * (share + 1) / workers - 1 - task;
}

/// Calls `body(position, first, count)` on pieces that cover all items, in equal tasks however unequal the items are.
template <class Item, class Body>
void for_each_piece(std::span<const Item> items, bool backwards, const Body& body) {
  std::vector<std::int64_t> starts{0};
  for (const Item& item : items) starts.push_back(starts.back() + item.count);
  const std::int64_t tasks = ceil_div(starts.back(), kPieceElements);
  const int threads = get_num_threads();
  parallel_for(threads, tasks, [&](std::int64_t task, int /*worker*/) {
    const std::int64_t first = (backwards ? mirrored(task, tasks, threads) : task) * kPieceElements;
    const std::int64_t end = std::min(first + kPieceElements, starts.back());
    for (std::size_t i = std::upper_bound(starts.begin(), starts.end(), first) - starts.begin() - 1; starts[i] < end;
         ++i) {
      // Cuts fall on whole cache lines.
      const auto cut = [&](std::int64_t at) {
        return std::min(round_up(std::max<std::int64_t>(at - starts[i], 0), 32), items[i].count);
      };
      if (cut(first) < cut(end)) body(i, cut(first), cut(end) - cut(first));
    }
  });
}

/// Replaces `best` by `candidate` unless another thread has stored a better one.
template <class T>
void improve(std::atomic<T>& best, T candidate, bool (*is_better)(T, T)) {
  for (T seen = best; is_better(candidate, seen) && !best.compare_exchange_weak(seen, candidate);) continue;
}

std::size_t first_new_nonfinite(Device /*device*/, std::span<const BlendPair> pairs) {
  const auto loop = current_variant().has_new_nonfinite;
  std::atomic<std::size_t> found{pairs.size()};
  for_each_piece(pairs, false, [&](std::size_t i, std::int64_t first, std::int64_t count) {
    if (loop(pairs[i].average + first, pairs[i].value + first, count))
      improve<std::size_t>(found, i, [](std::size_t a, std::size_t b) { return a < b; });
  });
  return found;
}

/// Backwards, since the values that a worker checked last are still in its cache.
void blend(Device /*device*/, std::span<const BlendPair> pairs, float weight) {
  const auto loop = current_variant().blend;
  for_each_piece(pairs, true, [&](std::size_t i, std::int64_t first, std::int64_t count) {
    loop(pairs[i].average + first, pairs[i].value + first, count, weight);
  });
}

void to_half(Device /*device*/, std::span<const HalvingPair> pairs, std::span<float> largest) {
  const Variant& loops = current_variant();
  std::vector<std::atomic<float>> records(pairs.size());
  for_each_piece(pairs, false, [&](std::size_t i, std::int64_t first, std::int64_t count) {
    improve<float>(records[i], loops.to_half(pairs[i].source + first, pairs[i].target + first, count),
                   [](float a, float b) { return a > b; });
  });
  std::copy(records.begin(), records.end(), largest.begin());
}

}  // namespace

constinit const ListKernels kListKernels{first_new_nonfinite, blend, to_half};

}  // namespace wick::cpu
