#pragma once

#include <wick/internal/printable.h>
#include <wick/layout.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace wick::cli {

using Json = nlohmann::ordered_json;

/// Writes "wick: KIND: MESSAGE" to stderr, as one line.
void report(std::string_view kind, std::string_view message);

/// Has later reports name this rank.
void report_as_rank(int rank);

Json to_json(const Shape& shape);
void print_json(const Json& document);

}  // namespace wick::cli
