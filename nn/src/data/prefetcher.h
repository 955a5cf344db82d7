#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace wick::data {

/// Computes `make(first)`, `make(first + 1)` and so on up to `end` in the background, and hands them out in order.
template <class T>
class Prefetcher {
 public:
  /// No more than `ahead` results wait or are in the making at a time.
  Prefetcher(std::function<T(std::int64_t)> make, std::int64_t first, std::int64_t end, int workers, std::int64_t ahead)
      : make_(std::move(make)), started_(first), taken_(first), end_(end), ahead_(ahead) {
    try {
      for (int i = 0; i < workers; ++i) threads_.emplace_back([this] { work(); });
    } catch (...) {
      stop();
      throw;
    }
  }

  ~Prefetcher() { stop(); }

  /// The next result; throws what making it threw.
  T take() {
    if (threads_.empty()) return make_(taken_++);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return results_.contains(taken_); });
    std::future<T> result = std::move(results_.extract(taken_++).mapped());
    lock.unlock();
    changed_.notify_all();
    return result.get();
  }

 private:
  void stop() {
    {
      const std::lock_guard lock(mutex_);
      end_ = 0;
    }
    changed_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  /// Finished, so that the taker is the only owner of an exception in it.
  std::future<T> outcome_of(std::int64_t index) const {
    std::packaged_task<T(std::int64_t)> task(std::cref(make_));
    task(index);
    return task.get_future();
  }

  void work() {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return started_ >= end_ || started_ < taken_ + ahead_; });
      if (started_ >= end_) return;
      const std::int64_t index = started_++;
      lock.unlock();
      std::future<T> result = outcome_of(index);
      lock.lock();
      results_.emplace(index, std::move(result));
      lock.unlock();
      changed_.notify_all();
    }
  }

  std::function<T(std::int64_t)> make_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::int64_t, std::future<T>> results_;
  std::int64_t started_;
  std::int64_t taken_;
  std::int64_t end_;
  std::int64_t ahead_;
  std::vector<std::thread> threads_;
};

}  // namespace wick::data
