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

/// A GPU's name and memory, as "NVIDIA H100, 81559MiB"; an error if there is no such GPU.
WICK_API std::string get_gpu_info(int index = 0);

/// Labelled facts about the build, the machine and each back end, for a bug report.
struct WICK_API Environment {
  std::string text() const;
  std::string json() const;

  std::vector<std::pair<std::string, std::string>> facts;
};

WICK_API Environment collect_env();

/// This thread's stack, a frame on each line, from the caller outwards. Functions that their program or library does
/// not export appear as a file and an offset, which `addr2line` takes.
WICK_API std::string get_cpp_backtrace(int frames_to_skip = 0, int most_frames = 64);

}  // namespace wick
