#pragma once

#include <wick/tensor.h>

#include <string>

namespace wick::test {

/// The contents of an IDX file of bytes.
inline std::string idx_bytes(const Tensor& values) {
  std::string contents{0, 0, 8, static_cast<char>(values.dim())};
  for (const std::int64_t size : values.shape())
    contents += {0, 0, static_cast<char>(size >> 8), static_cast<char>(size)};
  for (const std::uint8_t value : values.to_vector<std::uint8_t>()) contents += static_cast<char>(value);
  return contents;
}

}  // namespace wick::test
