#pragma once

#include <wick/tensor.h>

#include <filesystem>

namespace wick {

/// Reads a file in MNIST's IDX format, gzipped or not. 16-bit integers become i32.
WICK_API Tensor read_idx(const std::filesystem::path& path);

}  // namespace wick
