#include "axes.h"

#include <utility>

namespace wick::cpu {

Axes::Axes(const TensorSpec& input, std::uint32_t dims) {
  const auto is_chosen = [&](std::int64_t d) { return ((dims >> d) & 1U) != 0; };
  bool has_long = false;
  for (std::size_t d = 0; d < input.shape.size(); ++d)
    has_long = has_long || (is_chosen(static_cast<std::int64_t>(d)) && input.shape[d] != 1);

  Shape before;
  Shape chosen;
  Shape after;
  for (const std::int64_t d : input.dim_order()) {
    // Where a dimension of one element stands says nothing about the layout.
    if (!is_chosen(d) || (has_long && input.shape[d] == 1)) {
      after.push_back(d);
      continue;
    }
    for (const std::int64_t kept : std::exchange(after, {})) before.push_back(kept);
    chosen.push_back(d);
  }
  for (const auto& [group, size] : {std::pair(&before, &outer), {&chosen, &length}, {&after, &inner}}) {
    for (const std::int64_t d : *group) {
      order.push_back(d);
      *size *= input.shape[d];
    }
  }
}

}  // namespace wick::cpu
