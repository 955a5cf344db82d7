#pragma once

#include <filesystem>
#include <string>

namespace wick::cli {

/// Whether `text` has the form "owner/name" and does not look like a model's file.
bool is_hub_id(const std::string& text);

/// The model's folder in the standard Hugging Face cache, brought up to date first unless the hub is out of reach.
std::filesystem::path fetch_from_hub(const std::string& id, bool with_weights);

}  // namespace wick::cli
