#include "program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "paths.h"

namespace wick::test {
namespace {

constexpr const char* kShell = "/bin/sh";

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::transform(texts.begin(), texts.end(), pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

Process::Process(const std::string& program, std::vector<std::string> arguments, std::vector<std::string> variables) {
  arguments.insert(arguments.begin(), program);
  if (is_emulated() && program != kShell)
    arguments.insert(arguments.begin(), {kShell, "-c", "exec " + emulator() + R"( "$0" "$@")"});
  const auto lacks = [&](std::string_view start) {
    return std::none_of(variables.begin(), variables.end(),
                        [&](const std::string& text) { return text.starts_with(start); });
  };
  if (lacks("HF_ENDPOINT=")) variables.emplace_back("HF_HUB_OFFLINE=1");
  if (lacks("CUDA_VISIBLE_DEVICES=")) variables.emplace_back("CUDA_VISIBLE_DEVICES=");
  variables.push_back("HOME=" + streams_.path().string());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view name = std::string_view(*variable).substr(0, std::string_view(*variable).find('=') + 1);
    if (name.ends_with("SAN_OPTIONS=") && lacks(name)) variables.emplace_back(*variable);
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (streams_ / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (streams_ / "err").c_str(), O_WRONLY | O_CREAT, 0600);
  const int error = posix_spawn(&id_, arguments[0].c_str(), &actions, nullptr, pointers_to(arguments).data(),
                                pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  REQUIRE(error == 0);
}

void Process::signal(int number) const { kill(id_, number); }

Outcome Process::wait() const {
  int status = 0;
  waitpid(id_, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(streams_ / "out"),
          read_file(streams_ / "err")};
}

std::vector<std::string> simulated_gpus(const std::string& visible, const std::string& plugin) {
  const std::string folder(WICK_SIMULATOR_FOLDER);
  return {"LD_LIBRARY_PATH=" + folder, "WICK_CUDA_PLUGIN=" + folder + "/" + plugin, "CUDA_VISIBLE_DEVICES=" + visible};
}

Process start_wick(std::vector<std::string> arguments, std::vector<std::string> variables) {
  return {WICK_PROGRAM, std::move(arguments), std::move(variables)};
}

Outcome run_wick(std::vector<std::string> arguments, std::vector<std::string> variables) {
  return start_wick(std::move(arguments), std::move(variables)).wait();
}

Outcome run_wick_within(const std::string& limit, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(),
                   {"-c", "ulimit " + limit + "; exec " + emulator() + R"( "$0" "$@")", WICK_PROGRAM});
  return Process(kShell, std::move(arguments)).wait();
}

Outcome run_manual_snippets(const std::string& page, std::vector<std::string> variables) {
  const TemporaryFolder folder;
  std::filesystem::copy(WICK_TEST_DATA "/yolo/segment.pt", folder / "best.pt");
  return Process(WICK_MANUAL_SNIPPETS, {folder.path(), page}, std::move(variables)).wait();
}

Outcome run_example(const std::string& name, std::vector<std::string> arguments) {
  return Process(WICK_TOOLS_FOLDER "/" + name, std::move(arguments)).wait();
}

void check_one_line_failure(const Outcome& outcome, const std::string& text, int status) {
  CHECK(outcome.err == Containing{text});
  INFO(outcome.err);
  CHECK(outcome.status == status);
  // Lines that start with "==" are a sanitizer's remarks.
  CHECK(outcome.err.find('\n', outcome.err.find("wick: ")) == outcome.err.size() - 1);
  CHECK((outcome.err.starts_with("wick: ") || outcome.err.starts_with("==")));
}

}  // namespace wick::test
