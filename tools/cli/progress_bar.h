#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include "output.h"

namespace wick::cli {

/// Shows progress on stderr: a moving bar on a terminal, and one line at the end in a log.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view title, bool enabled = true) : title_(printable(title)), enabled_(enabled) {}

  ~ProgressBar() {
    if (is_drawn_) std::fputs("\r\x1b[K", stderr);
  }

  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// `share` is from 0 to 1, and `figures` follow the bar.
  void update(double share, std::string_view figures) {
    const auto now = std::chrono::steady_clock::now();
    if (!enabled_ || !is_terminal_ || now < next_draw_) return;
    next_draw_ = now + std::chrono::milliseconds(100);
    is_drawn_ = true;
    // The cursor returns to the start, so that a warning replaces the bar instead of trailing it.
    std::fputs((line(share, figures) + "\x1b[K\r").c_str(), stderr);
  }

  /// Leaves the full bar standing.
  void finish(std::string_view figures) {
    if (enabled_) std::fputs((line(1, figures) + (is_drawn_ ? "\x1b[K\n" : "\n")).c_str(), stderr);
    is_drawn_ = false;
  }

 private:
  static constexpr int kWidth = 24;

  std::string line(double share, std::string_view figures) const {
    return fmt::format("{:.36} [{:{}}] {}", title_,
                       std::string(static_cast<std::size_t>(std::min(share, 1.0) * kWidth), '='), kWidth, figures);
  }

  std::string title_;
  bool enabled_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace wick::cli
