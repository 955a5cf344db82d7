

#include <sched.h>
#include <wick/internal/arithmetic.h>
#include <wick/internal/cgroup.h>
#include <wick/parallel.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

namespace wick {
namespace {

/// The quota that one control group sets, in whole cores; `kMaxThreads` if none.
std::int64_t quota_of(const std::filesystem::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : kMaxThreads;
}

int cores_in_affinity_mask() {
#ifdef CPU_COUNT
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

int cgroup_core_limit(const std::filesystem::path& membership_file, const std::filesystem::path& cgroup_root) {
  std::int64_t limit = kMaxThreads;
  std::ifstream membership(membership_file);
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(std::getline(std::getline(membership, id, ':'), controllers, ':'), group)) {
    // Version 2 has one hierarchy with no controller list; version 1 has a folder per list.
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    std::filesystem::path folder = cgroup_root / controllers;
    limit = std::min(limit, quota_of(folder));
    for (const auto& part : std::filesystem::path(group).relative_path())
      limit = std::min(limit, quota_of(folder /= part));
  }
  return static_cast<int>(limit);
}

int usable_cores() {
  return std::max(1, std::min(cores_in_affinity_mask(), cgroup_core_limit("/proc/self/cgroup", "/sys/fs/cgroup")));
}

}  // namespace wick
