#include "testing.h"

#include <wick/cpu.h>
#include <wick/parallel.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "paths.h"

namespace wick::test {

namespace fs = std::filesystem;

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "wick-test-XXXXXX";
  REQUIRE(mkdtemp(name.data()) != nullptr);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view contents) const {
  fs::path path = path_ / name;
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::vector<std::string> TemporaryFolder::files() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(path_)) {
    if (!entry.is_directory()) names.push_back(entry.path().lexically_relative(path_));
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::string read_file(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

fs::path data_file(std::string_view name) { return fs::path(WICK_TEST_DATA) / name; }

void for_each_isa(const std::function<void()>& body) {
  struct Restore {
    std::string_view isa = cpu::current_isa();
    ~Restore() { cpu::set_isa(isa); }
  } const restore;
  for (const std::string_view isa : cpu::available_isas()) {
    INFO("instruction set ", std::string(isa));
    cpu::set_isa(isa);
    body();
  }
}

Threads::Threads(int count) : outer_(get_num_threads()) { set_num_threads(count); }
Threads::~Threads() { set_num_threads(outer_); }

Warnings::Warnings()
    : outer_(set_log_sink([this](LogLevel level, std::string_view message) {
        if (level == LogLevel::warning) messages.emplace_back(message);
      })) {}

}  // namespace wick::test
