#include "http.h"

#include <curl/curl.h>
#include <wick/environment.h>

#include <algorithm>
#include <cctype>
#include <exception>

#include "interruption.h"

namespace wick::cli {
namespace {

constexpr long kMostRedirects = 10;

struct Transfer {
  const HttpClient::BodySink* sink = nullptr;
  HttpResponse response{};
  std::exception_ptr failure{};
};

std::size_t on_header(char* data, std::size_t /*size*/, std::size_t count, Transfer* transfer) {
  const std::string_view line(data, count);
  if (line.starts_with("HTTP/")) transfer->response.headers.clear();
  const std::size_t colon = line.find(':');
  const std::size_t start = line.find_first_not_of(" \t\r\n", colon + 1);
  if (colon == std::string_view::npos || start == std::string_view::npos) return count;
  std::string name(line.substr(0, colon));
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
  transfer->response.headers[name] = line.substr(start, line.find_last_not_of(" \t\r\n") + 1 - start);
  return count;
}

std::size_t on_body(char* data, std::size_t /*size*/, std::size_t count, Transfer* transfer) {
  try {
    (*transfer->sink)({data, count});
    return count;
  } catch (...) {
    transfer->failure = std::current_exception();
    return 0;
  }
}

int on_progress(void* /*unused*/, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                curl_off_t /*sent*/) {
  return Interruption::is_requested() ? 1 : 0;
}

}  // namespace

HttpClient::HttpClient(HubSettings settings)
    : settings_(std::move(settings)), curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw Error("libcurl could not start");
}

std::string HttpClient::escape(const std::string& text) const {
  const std::unique_ptr<char, void (*)(void*)> escaped(curl_easy_escape(curl_.get(), text.c_str(), 0), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

HttpResponse HttpClient::head(std::string url) {
  for (long redirects = 0; redirects <= kMostRedirects; ++redirects) {
    HttpResponse response = request(url, nullptr);
    const std::string location = response.header("location");
    if (response.status / 100 != 3) return response;
    const std::string origin = url.substr(0, url.find('/', url.find("//") + 2));
    const bool is_relative = location.starts_with('/') && !location.starts_with("//");
    if (!is_relative && !location.starts_with(origin + "/")) return response;
    if (response.headers.contains("x-linked-size")) return response;
    url = is_relative ? origin + location : location;
  }
  throw NetworkError("too many redirects");
}

HttpResponse HttpClient::get(const std::string& url, const BodySink& sink) {
  const Interruption catching;
  return request(url, &sink);
}

HttpResponse HttpClient::request(const std::string& url, const BodySink* sink) {
  CURL* const curl = curl_.get();
  Transfer transfer{sink};
  const long timeout = (sink == nullptr ? settings_.lookup_timeout : settings_.stall_timeout).count();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, ("wick/" + std::string(version())).c_str());
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  if (!settings_.ca_bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.ca_bundle.c_str());
  if (!settings_.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings_.token.c_str());
  }
  if (sink == nullptr) {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout);
  } else {
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMostRedirects);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
  }

  const CURLcode code = curl_easy_perform(curl);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (Interruption::is_requested()) throw Error("the download was interrupted");
  if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR) throw NetworkError(curl_easy_strerror(code));
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  return std::move(transfer.response);
}

}  // namespace wick::cli
