// Kernels over whole lists of tensors, which share one round of the threads.
#include <atomic>

#include "axes.h"
#include "kernels.h"
#include "loops.h"

namespace wick::cpu {
namespace {

constexpr std::int64_t kPieceElements = 4 * kTaskElements;

/// Calls `body(position, piece)` on pieces that cover all pairs, with tasks of equal size however unequal those are.
template <class Body>
void for_each_piece(std::span<const BlendPair> pairs, bool backwards, const Body& body) {
  std::vector<std::int64_t> starts{0};
  for (const BlendPair& pair : pairs) starts.push_back(starts.back() + pair.count);
  const std::int64_t tasks = ceil_div(starts.back(), kPieceElements);
  parallel_for(get_num_threads(), tasks, [&](std::int64_t task, int /*worker*/) {
    const std::int64_t first = (backwards ? tasks - 1 - task : task) * kPieceElements;
    const std::int64_t end = std::min(first + kPieceElements, starts.back());
    for (std::size_t i = std::upper_bound(starts.begin(), starts.end(), first) - starts.begin() - 1; starts[i] < end;
         ++i) {
      // Cuts fall on whole cache lines, and so on whole vectors.
      const auto cut = [&](std::int64_t at) {
        return std::min(round_up(std::max<std::int64_t>(at - starts[i], 0), 16), pairs[i].count);
      };
      body(i, BlendPair{pairs[i].average + cut(first), pairs[i].value + cut(first), cut(end) - cut(first)});
    }
  });
}

std::size_t first_new_nonfinite(Device /*device*/, std::span<const BlendPair> pairs) {
  std::atomic<std::size_t> first{pairs.size()};
  for_each_piece(pairs, false, [&, loop = current_variant().has_new_nonfinite](std::size_t i, const BlendPair& piece) {
    if (!loop(piece.average, piece.value, piece.count)) return;
    for (std::size_t seen = first; i < seen && !first.compare_exchange_weak(seen, i);) continue;
  });
  return first;
}

/// Backwards, since the values that were checked last are still in the cache.
void blend(Device /*device*/, std::span<const BlendPair> pairs, float weight) {
  for_each_piece(pairs, true, [&, loop = current_variant().blend](std::size_t /*i*/, const BlendPair& piece) {
    loop(piece.average, piece.value, piece.count, weight);
  });
}

}  // namespace

constinit const ListKernels kListKernels{first_new_nonfinite, blend};

}  // namespace wick::cpu
