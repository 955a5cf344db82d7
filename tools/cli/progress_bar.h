#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include "output.h"

namespace wick::cli {

/// Shows a download on stderr: a moving bar on a terminal, and one line at the end in a log.
class ProgressBar {
 public:
  ProgressBar(std::string_view title, std::uintmax_t total_bytes, bool enabled)
      : title_(printable(title)), total_(static_cast<double>(total_bytes)), enabled_(enabled && total_ >= kMegabyte) {}

  ~ProgressBar() {
    if (is_drawn_) std::fputs("\r\x1b[K", stderr);
  }

  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update(std::uintmax_t bytes) {
    const auto now = std::chrono::steady_clock::now();
    if (!enabled_ || !is_terminal_ || now < next_draw_) return;
    next_draw_ = now + std::chrono::milliseconds(100);
    is_drawn_ = true;
    std::fputs(("\r" + line(static_cast<double>(bytes)) + "\x1b[K").c_str(), stderr);
  }

  /// Leaves the full bar standing.
  void finish() {
    if (enabled_) std::fputs(((is_drawn_ ? "\r" : "") + line(total_) + "\n").c_str(), stderr);
    is_drawn_ = false;
  }

 private:
  static constexpr double kMegabyte = 1e6;
  static constexpr int kWidth = 24;

  std::string line(double bytes) const {
    const double share = std::min(bytes / total_, 1.0);
    return fmt::format("{:.36} [{:{}}] {:5.1f}/{:.1f} MB", title_,
                       std::string(static_cast<std::size_t>(share * kWidth), '='), kWidth, bytes / kMegabyte,
                       total_ / kMegabyte);
  }

  std::string title_;
  double total_;
  bool enabled_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace wick::cli
