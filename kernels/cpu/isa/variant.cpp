// Compiled once for each instruction set.
#include <wick/kernels/philox.h>

#include "channelwise.h"
#include "copy.h"
#include "lists.h"
#include "rows.h"
#include "sliding.h"
#include "winograd.h"

namespace wick::cpu::WICK_ISA {
namespace {

/// The compiler turns this into vector code, a block in each lane.
[[gnu::flatten]] void philox(std::uint64_t seed, std::uint64_t first_block, std::int64_t blocks, std::uint32_t* words) {
  for (std::int64_t i = 0; i < blocks; ++i) philox_block(seed, first_block + i, words + 4 * i);
}

}  // namespace

// Constant initialisation matters: code run at start-up could use instructions that this machine lacks.
extern constinit const Variant kVariant{
    .elements = element_loops<float>(),
    .rows = row_loops<float>(),
    .windows = window_loops<float>(),
    .f64_windows = window_loops<double>(),
    .sliding = sliding_loops<float>(),
    .winograd2 = winograd_transforms<2>(),
    .winograd4 = winograd_transforms<4>(),
    .strided_winograd = strided_winograd_transforms(),
    .copy = copy_loops(),
    .philox = philox,
    .has_new_nonfinite = has_new_nonfinite,
    .blend = blend,
    .to_half = to_half,
};

}  // namespace wick::cpu::WICK_ISA
