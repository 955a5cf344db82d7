#pragma once

#include <wick/export.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

namespace wick {

/// Parses JSON that came from outside, within limits on size and nesting; `source` starts any error message.
WICK_API nlohmann::json parse_json(std::string_view text, std::string_view source);

/// Reads a file that holds one JSON object.
WICK_API nlohmann::json read_json_object(const std::filesystem::path& path);

/// An exception's message without the JSON library's error code.
WICK_API std::string_view reason_of(const nlohmann::json::exception& error);

}  // namespace wick
