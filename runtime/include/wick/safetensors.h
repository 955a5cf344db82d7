#pragma once

#include <wick/named_tensors.h>

#include <filesystem>
#include <map>
#include <string>

namespace wick {

struct SafetensorsFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// Maps a safetensors file; data are read as they are touched. Writing to the tensors never changes the file. The
/// file may be replaced or deleted while they live, but not rewritten in place: `clone` those that must survive that.
WICK_API SafetensorsFile load_safetensors(const std::filesystem::path& path);

/// Writes tensors of any device and layout, atomically.
WICK_API void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                               const std::map<std::string, std::string>& metadata = {});

}  // namespace wick
