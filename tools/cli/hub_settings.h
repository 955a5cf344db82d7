#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace wick::cli {

/// What Hugging Face's environment variables ask for.
struct HubSettings {
  static HubSettings from_environment();

  std::filesystem::path cache;
  std::string endpoint;  ///< without a final slash
  std::string token;
  std::string ca_bundle;
  bool offline = false;
  bool shows_progress = true;
  std::chrono::seconds lookup_timeout{};
  std::chrono::seconds stall_timeout{};
};

}  // namespace wick::cli
