#pragma once

#include <wick/layout.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace wick::cli {

using Json = nlohmann::ordered_json;

/// `text` with its control characters escaped, so that a name from a file can neither break a line nor drive the
/// terminal.
std::string printable(std::string_view text);

/// Writes "wick: KIND: MESSAGE" to stderr, as one line.
void report(std::string_view kind, std::string_view message);

Json to_json(const Shape& shape);
void print_json(const Json& document);

}  // namespace wick::cli
