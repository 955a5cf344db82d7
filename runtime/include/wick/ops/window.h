#pragma once

#include <wick/export.h>

#include <cstdint>
#include <string>

namespace wick {

/// A height and a width; one number gives both.
struct Size2 {
  constexpr Size2(std::int64_t both = 0) : h(both), w(both) {}
  constexpr Size2(std::int64_t height, std::int64_t width) : h(height), w(width) {}

  constexpr std::int64_t area() const { return h * w; }
  constexpr bool operator==(const Size2&) const = default;

  std::int64_t h;
  std::int64_t w;
};

/// "(3, 3)".
WICK_API std::string to_string(Size2 size);

/// How a convolution or a pooling slides over an image.
struct Window {
  Size2 kernel = 1;
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
};

}  // namespace wick
