#include <sched.h>
#include <wick/internal/cgroup.h>
#include <wick/parallel.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

#include "../support/testing.h"

namespace wick::test {
namespace {

/// Whether a loop runs each task once, with no two at a time on one worker.
bool runs_each_once(int threads, std::int64_t tasks) {
  std::vector<std::atomic<int>> runs(tasks);
  std::vector<std::atomic<int>> busy(threads);
  parallel_for(threads, tasks, [&](std::int64_t task, int worker) {
    runs[task] += ++busy.at(worker);
    --busy[worker];
  });
  return std::all_of(runs.begin(), runs.end(), [](const std::atomic<int>& count) { return count == 1; });
}

TEST_CASE("parallel_for runs each task once") {
  for (const int threads : {1, 2, 3, 16}) {
    for (const std::int64_t tasks : {0, 1, 2, 5, 1000}) CHECK(runs_each_once(threads, tasks));
  }
}

TEST_CASE("parallel_for nests, and serves several callers at once") {
  std::atomic<int> failures{0};
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 100; ++round) {
        parallel_for(3, 4, [&](std::int64_t /*task*/, int /*worker*/) { failures += runs_each_once(2, 9) ? 0 : 1; });
      }
    });
  }
  callers.clear();
  CHECK(failures == 0);
}

TEST_CASE("parallel_for passes an exception on, and works afterwards") {
  CHECK_FAILS("task 70", parallel_for(3, 100, [](std::int64_t task, int /*worker*/) {
                if (task == 70) throw Error("task 70");
              }));
  CHECK(runs_each_once(3, 100));
}

TEST_CASE("helper threads sleep once the work has ended") {
  CHECK(runs_each_once(4, 1000));
  // However busy the machine is, a stretch comes in which this process uses no processor time.
  bool is_idle = false;
  for (int attempt = 0; attempt < 100 && !is_idle; ++attempt) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    is_idle = std::clock() - before < CLOCKS_PER_SEC / 500;
  }
  CHECK(is_idle);
}

TEST_CASE("usable cores follow the affinity mask") {
  int cores = 0;
  std::jthread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) cores = usable_cores();
  }).join();
  CHECK(cores == 1);
  CHECK_FAILS("is not from 1 to", set_num_threads(0));
}

TEST_CASE("usable cores follow the tightest control-group quota") {
  const TemporaryFolder root;
  root.write("a/cpu.max", "250000 100000\n");
  root.write("a/b/cpu.max", "max 100000\n");
  root.write("cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  root.write("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  root.write("cpu,cpuacct/free/cpu.cfs_quota_us", "-1\n");
  root.write("cpu,cpuacct/free/cpu.cfs_period_us", "100000\n");
  const auto limit = [&](std::string_view groups) {
    return cgroup_core_limit(root.write("self", groups), root.path());
  };
  CHECK(limit("0::/a/b\n") == 3);
  CHECK(limit("5:memory:/x\n4:cpu,cpuacct:/job\n") == 1);
  CHECK(limit("4:cpu,cpuacct:/free\n") == kMaxThreads);
  CHECK(limit("") == kMaxThreads);
}

}  // namespace
}  // namespace wick::test
