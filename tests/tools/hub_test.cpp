#include <httplib.h>

#include <atomic>
#include <thread>

#include "../support/program.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;

/// An HTTP server on a loopback port of its own.
class Server {
 public:
  explicit Server(const httplib::Server::Handler& handler) {
    server_.Get(".*", handler);
    url = "http://127.0.0.1:" + std::to_string(server_.bind_to_any_port("127.0.0.1"));
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }

  ~Server() { server_.stop(); }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::string url;

 private:
  httplib::Server server_;
  std::jthread thread_;
};

/// Serves the small model as "owner/net". As on the real hub, the weights come from another server.
struct Hub {
  void answer(const httplib::Request& request, httplib::Response& response) {
    const std::string name = fs::path(request.path).filename();
    const fs::path file = data_file("resnet") / name;
    if (status == 0 && request.get_header_value("Authorization") == "Bearer secret") ++authorised;
    response.set_header("X-Repo-Commit", "c" + std::to_string(commit));
    if (status != 0) {
      response.status = status;
    } else if (!request.path.starts_with("/owner/net/resolve/") || !fs::exists(file)) {
      response.status = 404;
    } else if (name == "model.safetensors") {
      response.set_header("X-Linked-ETag", "\"weights" + std::to_string(commit) + "\"");
      response.set_header("X-Linked-Size", std::to_string(fs::file_size(file)));
      response.set_redirect(store.url + "/weights");
    } else {
      response.set_header("ETag", "W/\"tag-" + name + "\"");
      response.set_content(read_file(file), "application/json");
    }
  }

  void send_weights(const httplib::Request& request, httplib::Response& response) {
    ++downloads;
    if (request.has_header("Authorization")) ++leaked_tokens;
    const std::string weights = read_file(data_file("resnet/model.safetensors"));
    response.set_content(breaks_off ? weights.substr(0, 999) : weights, "application/octet-stream");
  }

  Outcome info(std::vector<std::string> variables = {}, const std::string& id = "owner/net") const {
    variables.insert(variables.end(), {"HF_ENDPOINT=" + hub.url, "HF_HOME=" + home.path().string()});
    return run_wick({"info", id}, variables);
  }

  std::atomic<int> status{0};
  std::atomic<int> commit{1};
  std::atomic<bool> breaks_off{false};
  std::atomic<int> downloads{0};
  std::atomic<int> authorised{0};
  std::atomic<int> leaked_tokens{0};
  TemporaryFolder home;
  fs::path cache = home / "hub/models--owner--net";
  Server store{[this](const auto& request, auto& response) { send_weights(request, response); }};
  Server hub{[this](const auto& request, auto& response) { answer(request, response); }};
};

TEST_CASE_FIXTURE(Hub, "a model is downloaded once, into the standard cache") {
  CHECK(info().status == 0);
  CHECK(info().status == 0);
  CHECK(downloads == 1);
  CHECK(read_file(cache / "refs/main") == "c1");
  CHECK(fs::read_symlink(cache / "snapshots/c1/model.safetensors") == "../../blobs/weights1");
  CHECK(read_file(cache / "snapshots/c1/config.json") == read_file(data_file("resnet/config.json")));
}

TEST_CASE_FIXTURE(Hub, "a cached model works offline, and when the hub fails") {
  check_one_line_failure(info({"HF_HUB_OFFLINE=1"}), "HF_HUB_OFFLINE forbids");
  CHECK(info().status == 0);
  status = 503;
  CHECK(info().status == 0);
  CHECK(info({"HF_HUB_OFFLINE=1"}).status == 0);
}

TEST_CASE_FIXTURE(Hub, "a download that breaks off leaves no part behind, and the older snapshot in use") {
  breaks_off = true;
  check_one_line_failure(info(), "came with 999 bytes");
  for (const std::string& file : home.files()) CHECK(file.ends_with(".json"));
  breaks_off = false;
  CHECK(info().status == 0);

  commit = 2;
  breaks_off = true;
  CHECK(info().status == 0);
  CHECK(read_file(cache / "refs/main") == "c1");
  breaks_off = false;
  CHECK(info().status == 0);
  CHECK(read_file(cache / "refs/main") == "c2");
}

TEST_CASE_FIXTURE(Hub, "the token goes to the hub and to no other server") {
  home.write("token", "secret\n");
  CHECK(info().status == 0);
  CHECK(authorised > 0);
  CHECK(leaked_tokens == 0);
}

TEST_CASE_FIXTURE(Hub, "HF_HUB_CACHE moves the cache") {
  CHECK(info({"HF_HUB_CACHE=" + (home / "elsewhere").string()}).status == 0);
  CHECK(fs::exists(home / "elsewhere/models--owner--net/refs/main"));
  CHECK_FALSE(fs::exists(cache));
}

TEST_CASE_FIXTURE(Hub, "an absent model and a refusing hub each give one line") {
  check_one_line_failure(info({}, "owner/other"), "the hub has no such model");
  status = 401;
  check_one_line_failure(info(), "HF_TOKEN");
  status = 500;
  check_one_line_failure(info(), "HTTP status 500");
}

TEST_CASE("an unreachable hub gives one line") {
  const std::string closed = Server([](const auto& /*request*/, auto& /*response*/) {}).url;
  check_one_line_failure(run_wick({"info", "owner/net"}, {"HF_ENDPOINT=" + closed}),
                         "cannot be fetched from " + closed);
}

}  // namespace
}  // namespace wick::test
