#pragma once

#include <wick/parallel.h>

#include "window_table.h"

namespace wick::cpu {

/// Shares the windows of a pooling or a depthwise convolution among threads, in runs.
template <class T>
class WindowRuns {
 public:
  /// Each run is a multiple of `unit` windows.
  WindowRuns(const WindowGrid& grid, std::int64_t channels, int threads, WorkspaceLayout& workspace,
             std::int64_t unit = 1)
      : count_(grid.count()),
        length_(round_up(std::min({count_, WindowTable<T>::largest_run(grid),
                                   round_up(ceil_div(kTaskValues, grid.taps() * channels), 8)}),
                         unit)),
        threads_(static_cast<int>(std::min<std::int64_t>(threads, ceil_div(count_, length_)))),
        table_(grid, length_, channels, threads_, workspace) {}

  std::int64_t longest() const { return length_; }
  int threads() const { return threads_; }

  /// Calls `body(taps, first window, windows, worker)` for each run.
  template <class Body>
  void for_each(std::byte* workspace, const void* images, T padding, const Body& body) const {
    table_.set_padding(workspace, padding);
    parallel_for(threads_, ceil_div(count_, length_), [&](std::int64_t task, int worker) {
      const std::int64_t first = task * length_;
      const std::int64_t windows = std::min(length_, count_ - first);
      body(table_.fill(workspace, worker, static_cast<const T*>(images), first, windows), first, windows, worker);
    });
  }

 private:
  static constexpr std::int64_t kTaskValues = 65536;

  std::int64_t count_;
  std::int64_t length_;
  int threads_;
  WindowTable<T> table_;
};

}  // namespace wick::cpu
