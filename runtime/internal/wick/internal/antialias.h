#pragma once

#include <cstdint>
#include <vector>

namespace wick {

/// The adjacent source pixels that make up one resized pixel.
struct Footprint {
  std::int64_t first = 0;
  std::vector<double> weights;
};

/// Pillow's weights for pixel `position` of an axis whose pixels lie `step` apart among `source_size` source pixels.
Footprint antialiased_footprint(double position, double step, std::int64_t source_size, bool cubic);

}  // namespace wick
