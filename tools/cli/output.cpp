#include "output.h"

#include <fmt/core.h>

#include <cstdio>
#include <nlohmann/json.hpp>

namespace wick::cli {

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    result += code < ' ' || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  return result;
}

void report(std::string_view kind, std::string_view message) {
  std::fputs(fmt::format("wick: {}: {}\n", kind, printable(message)).c_str(), stderr);
}

Json to_json(const Shape& shape) { return std::vector(shape.begin(), shape.end()); }

void print_json(const Json& document) {
  // A file's name need not be UTF-8.
  fmt::print("{}\n", document.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace wick::cli
