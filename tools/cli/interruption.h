#pragma once

#include <array>
#include <csignal>

namespace wick::cli {

/// Turns Ctrl-C and SIGTERM into a flag for a scope, so that work can end in good order.
class Interruption {
 public:
  Interruption() {
    for (Handler& handler : outer_) {
      handler.function = std::signal(handler.signal, [](int /*signal*/) { is_requested_ = 1; });
      if (handler.function == SIG_IGN) std::signal(handler.signal, SIG_IGN);
    }
  }

  ~Interruption() {
    for (const Handler& handler : outer_) std::signal(handler.signal, handler.function);
  }

  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  static bool is_requested() { return is_requested_ != 0; }

 private:
  struct Handler {
    int signal;
    void (*function)(int);
  };

  static inline volatile std::sig_atomic_t is_requested_ = 0;
  std::array<Handler, 2> outer_{{{SIGINT, nullptr}, {SIGTERM, nullptr}}};
};

}  // namespace wick::cli
