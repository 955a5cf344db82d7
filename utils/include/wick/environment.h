#pragma once

#include <wick/export.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wick {

/// "0.1.0".
WICK_API std::string_view version();

/// The processor's name.
WICK_API std::string get_cpu_info();

/// Labelled facts about the build, the machine and each back end, for a bug report.
WICK_API std::vector<std::pair<std::string, std::string>> collect_env();

}  // namespace wick
