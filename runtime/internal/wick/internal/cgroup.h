#pragma once

#include <wick/export.h>

#include <filesystem>

namespace wick {

/// The tightest CPU quota, in whole cores, of a process's control groups and their ancestors; `kMaxThreads` if none.
WICK_API int cgroup_core_limit(const std::filesystem::path& membership_file, const std::filesystem::path& cgroup_root);

}  // namespace wick
