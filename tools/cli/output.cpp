#include "output.h"

#include <fmt/core.h>

#include <cstdio>
#include <nlohmann/json.hpp>

namespace wick::cli {
namespace {

std::string speaker = "wick";

}  // namespace

void report(std::string_view kind, std::string_view message) {
  std::fputs(fmt::format("{}: {}: {}\n", speaker, kind, printable(message)).c_str(), stderr);
}

void report_as_rank(int rank) { speaker = fmt::format("wick, rank {}", rank); }

Json to_json(const Shape& shape) { return std::vector(shape.begin(), shape.end()); }

void print_json(const Json& document) {
  // A file's name need not be UTF-8, and some characters beyond ASCII are controls to a terminal.
  fmt::print("{}\n", document.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

}  // namespace wick::cli
