// Compiled once for each instruction set.
#include <Random123/philox.h>

#include "channelwise.h"
#include "copy.h"
#include "lists.h"
#include "rows.h"
#include "winograd.h"

namespace wick::cpu::WICK_ISA {
namespace {

/// The compiler turns this into vector code, a block in each lane.
[[gnu::flatten]] void philox(std::uint64_t seed, std::uint64_t first_block, std::int64_t blocks, std::uint32_t* words) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  for (std::int64_t i = 0; i < blocks; ++i) {
    const std::uint64_t block = first_block + i;
    const philox4x32_ctr_t result =
        philox4x32_R(10, {{low(block), low(block >> 32), 0, 0}}, {{low(seed), low(seed >> 32)}});
    for (int word = 0; word < 4; ++word) words[4 * i + word] = result.v[word];
  }
}

}  // namespace

// Constant initialisation matters: code run at start-up could use instructions that this machine lacks.
extern constinit const Variant kVariant{
    .elements = element_loops<float>(),
    .rows = row_loops<float>(),
    .windows = window_loops<float>(),
    .winograd2 = winograd_transforms<2>(),
    .winograd4 = winograd_transforms<4>(),
    .from_f16 = copy<Eigen::half, float>,
    .to_f16 = copy<float, Eigen::half>,
    .f32_or_bf16 = {{copy_floats<float, float>, copy_floats<float, BFloat16>},
                    {copy_floats<BFloat16, float>, copy_floats<BFloat16, BFloat16>}},
    .philox = philox,
    .has_new_nonfinite = has_new_nonfinite,
    .blend = blend,
    .to_half = to_half,
};

}  // namespace wick::cpu::WICK_ISA
