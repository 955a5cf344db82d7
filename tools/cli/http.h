#pragma once

#include <wick/error.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "hub_settings.h"

namespace wick::cli {

/// The server could not be reached, or the transfer broke off.
class NetworkError : public Error {
 public:
  using Error::Error;
};

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< by lower-case name

  /// Empty if absent.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

/// Requests to the hub over one connection. The token goes to no other host, even on a redirect.
class HttpClient {
 public:
  using BodySink = std::function<void(std::string_view)>;

  explicit HttpClient(HubSettings settings);

  /// Follows redirects only within the host: one that leaves it carries the hub's own headers about the file.
  HttpResponse head(std::string url);

  /// Follows redirects, and passes on the body unless the status is an error. Ctrl-C ends it with an exception, so
  /// that the caller can clean up.
  HttpResponse get(const std::string& url, const BodySink& sink);

  /// `text` as one segment of a URL's path.
  std::string escape(const std::string& text) const;

 private:
  HttpResponse request(const std::string& url, const BodySink* sink);

  HubSettings settings_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace wick::cli
