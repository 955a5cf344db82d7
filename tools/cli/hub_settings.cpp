#include "hub_settings.h"

#include <strings.h>
#include <wick/internal/check.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace wick::cli {
namespace {

namespace fs = std::filesystem;

/// The first of the variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names, std::string fallback = {}) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = variable(names);
  const auto spellings = {"1", "on", "yes", "true"};
  return std::any_of(spellings.begin(), spellings.end(),
                     [&](const char* on) { return strcasecmp(value.c_str(), on) == 0; });
}

/// A leading "~" is the home folder, as it is to Python: an env file or a Dockerfile does not expand it.
fs::path path_variable(std::initializer_list<const char*> names, const fs::path& fallback) {
  const std::string value = variable(names, fallback);
  return value == "~" || value.starts_with("~/") ? variable({"HOME"}, "~") + value.substr(1) : value;
}

std::chrono::seconds timeout(const char* name) {
  constexpr double longest = 24 * 3600;
  const std::string text = variable({name}, "10");
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  check(*end == '\0' && seconds > 0, "{} must be a positive number of seconds, not '{}'", name, text);
  return std::chrono::seconds(static_cast<std::int64_t>(std::clamp(seconds, 1.0, longest)));
}

std::string read_token(const fs::path& home) {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty()) std::ifstream(path_variable({"HF_TOKEN_PATH"}, home / "token")) >> token;
  std::erase_if(token, [](unsigned char c) { return c <= ' '; });
  return token;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const fs::path home = path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  std::string endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return {.cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
          .endpoint = endpoint,
          .token = read_token(home),
          .ca_bundle = variable({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
          .offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .shows_progress = !is_on({"HF_HUB_DISABLE_PROGRESS_BARS"}),
          .lookup_timeout = timeout("HF_HUB_ETAG_TIMEOUT"),
          .stall_timeout = timeout("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace wick::cli
