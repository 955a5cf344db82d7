#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <wick/environment.h>
#include <wick/internal/demangle.h>

#include <algorithm>

namespace wick {

[[gnu::noinline]] std::string get_cpp_backtrace(int frames_to_skip, int most_frames) {
  constexpr int deepest = 4096;
  std::vector<void*> frames(deepest);
  frames.resize(backtrace(frames.data(), deepest));
  // A sanitizer's wrapper adds frames, so the caller is found by its address.
  const auto caller = std::find(frames.begin(), frames.end(), __builtin_return_address(0));
  const std::int64_t first = (caller - frames.begin()) + std::max(frames_to_skip, 0);
  std::string text;
  for (std::int64_t i = first; i < std::min(std::ssize(frames), first + most_frames); ++i) {
    Dl_info place{};
    dladdr(frames[i], &place);
    text +=
        fmt::format("frame #{}: {} ({}+{:#x})\n", i - first,
                    place.dli_sname != nullptr ? demangle(place.dli_sname) : "<unknown function>",
                    place.dli_fname != nullptr ? place.dli_fname : "",
                    reinterpret_cast<std::uintptr_t>(frames[i]) - reinterpret_cast<std::uintptr_t>(place.dli_fbase));
  }
  return text;
}

}  // namespace wick
