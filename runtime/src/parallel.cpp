#include <pthread.h>
#include <wick/internal/check.h>
#include <wick/parallel.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "thread_pool.h"

namespace wick {
namespace {

/// How long a helper waits for the next loop before it sleeps. Waking costs tens of microseconds, more than many
/// kernels take, and the gaps inside one forward pass are far shorter than this.
constexpr auto kLinger = std::chrono::microseconds(300);

constexpr std::size_t kCacheLine = 128;

/// One turn of a busy wait. It yields now and then, in case the awaited thread needs this core.
void relax(unsigned turn) {
  if (turn % 256 == 255) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// A calling thread and the pool threads that help it. The caller never waits for a helper to arrive: it takes over
/// whatever is unclaimed, so a late or descheduled helper costs only its share.
class Team : public std::enable_shared_from_this<Team> {
 public:
  explicit Team(int size) : seats_(static_cast<std::size_t>(size)) {}

  int size() const { return static_cast<int>(seats_.size()); }

  void run(int workers, std::int64_t tasks, detail::TaskFunction function, const void* body) {
    for (int worker = 1; worker < workers; ++worker) summon(worker);
    function_ = function;
    body_ = body;
    workers_ = workers;
    for (int worker = 0; worker < workers; ++worker) {
      seats_[worker].next.store(tasks * worker / workers, std::memory_order_relaxed);
      seats_[worker].end = tasks * (worker + 1) / workers;
    }
    ++phase_;
    work(0);
    ++phase_;
    for (unsigned turn = 0; helpers_inside_ != 0; ++turn) relax(turn);
    if (failed_) {
      failed_ = false;
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
  }

 private:
  struct alignas(kCacheLine) Seat {
    std::atomic<std::int64_t> next{0};
    std::int64_t end = 0;
    std::atomic<bool> taken{false};

    /// Keeps the team alive for the seat's helper without making its task too large to schedule free of allocation.
    std::shared_ptr<Team> team;
  };

  void summon(int worker) {
    Seat& seat = seats_[worker];
    if (seat.taken) return;
    seat.taken = true;
    seat.team = shared_from_this();
    try {
      schedule_in_pool(size() - 1, [this, worker] { help(worker); });
    } catch (...) {
      seat.team.reset();
      seat.taken = false;
      throw;
    }
  }

  void help(int worker) {
    const std::shared_ptr<Team> alive = std::move(seats_[worker].team);
    std::uint64_t served = 0;
    auto deadline = std::chrono::steady_clock::now() + kLinger;
    for (unsigned turn = 0; turn % 32 != 31 || std::chrono::steady_clock::now() < deadline; ++turn) {
      const std::uint64_t phase = phase_;
      if (phase % 2 == 0 || phase == served) {
        relax(turn);
        continue;
      }
      // The caller does not close the loop under a helper that it can see inside, hence the second look.
      ++helpers_inside_;
      if (phase_ == phase && worker < workers_) work(worker);
      --helpers_inside_;
      served = phase;
      deadline = std::chrono::steady_clock::now() + kLinger;
    }
    seats_[worker].taken = false;
  }

  void work(int worker) noexcept;

  std::vector<Seat> seats_;

  /// Odd while a loop is open; the three fields after it change only while it is even and no helper is inside.
  alignas(kCacheLine) std::atomic<std::uint64_t> phase_{0};
  detail::TaskFunction function_ = nullptr;
  const void* body_ = nullptr;
  int workers_ = 0;

  alignas(kCacheLine) std::atomic<int> helpers_inside_{0};
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;
};

thread_local std::shared_ptr<Team> own_team;
thread_local bool inside_task = false;
thread_local int scoped_count = 0;
constinit std::atomic<int> thread_count{0};

void Team::work(int worker) noexcept {
  inside_task = true;
  try {
    for (int i = 0; i < workers_; ++i) {
      Seat& share = seats_[(worker + i) % workers_];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const std::int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
        if (task < share.end) function_(body_, task, worker);
      }
    }
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
  inside_task = false;
}

int checked(std::string_view caller, int threads) {
  check(threads >= 1 && threads <= kMaxThreads, "{}: {} is not from 1 to {}", caller, threads, kMaxThreads);
  return threads;
}

void start_afresh_after_fork() {
  forget_pool();
  own_team.reset();
}

}  // namespace

int get_num_threads() {
  if (scoped_count != 0) return scoped_count;
  int count = thread_count.load(std::memory_order_relaxed);
  if (count == 0) {
    thread_count.compare_exchange_strong(count, usable_cores());
    count = thread_count;
  }
  return count;
}

void set_num_threads(int threads) { thread_count = checked("set_num_threads", threads); }
ThreadCount::ThreadCount(int threads) : outer_(std::exchange(scoped_count, checked("ThreadCount", threads))) {}
ThreadCount::~ThreadCount() { scoped_count = outer_; }

void detail::run_tasks(int threads, std::int64_t tasks, TaskFunction function, const void* body) {
  if (threads <= 1 || tasks <= 1 || inside_task) {
    for (std::int64_t task = 0; task < tasks; ++task) function(body, task, 0);
    return;
  }
  if (!own_team || own_team->size() < threads) {
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, start_afresh_after_fork);
    own_team = std::make_shared<Team>(threads);
  }
  own_team->run(static_cast<int>(std::min<std::int64_t>(threads, tasks)), tasks, function, body);
}

}  // namespace wick
