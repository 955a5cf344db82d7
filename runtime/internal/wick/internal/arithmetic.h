#pragma once

#include <cstdint>

namespace wick {

/// For a dividend that is not negative.
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a == 0 ? 0 : (a - 1) / b + 1; }

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// The size of the equal parts, none above `limit`, into which `total` is cut.
constexpr std::int64_t even_part(std::int64_t total, std::int64_t limit) {
  return total == 0 ? 1 : ceil_div(total, ceil_div(total, limit > 1 ? limit : 1));
}

}  // namespace wick
