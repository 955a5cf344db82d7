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

/// As plain bytes, which the compiler turns into vector code. A file may hold any byte in a bool.
template <class Formula>
void logical(const InputBlock<bool>* inputs, const OutputBlock<bool>& block) {
  const OutputBlock<bool> out = block;
  for (std::int64_t row = 0; row < out.rows; ++row) {
    const auto* const a = reinterpret_cast<const std::uint8_t*>(inputs[0].data + row * inputs[0].pitch);
    const auto* const b = reinterpret_cast<const std::uint8_t*>(inputs[1].data + row * inputs[1].pitch);
    auto* const results = reinterpret_cast<std::uint8_t*>(out.data + row * out.pitch);
    const auto fill = [&](std::int64_t a_step, std::int64_t b_step) WICK_INLINED {
      for (std::int64_t i = 0; i < out.columns; ++i)
        results[i] = Formula::template apply<std::uint8_t>(a[i * a_step] != 0, b[i * b_step] != 0);
    };
    if (inputs[0].one_per_row) {
      inputs[1].one_per_row ? fill(0, 0) : fill(0, 1);
    } else {
      inputs[1].one_per_row ? fill(1, 0) : fill(1, 1);
    }
  }
}

constexpr LogicalLoops logical_loops() {
  LogicalLoops loops{};
  loops.of[formulas::position_of(formulas::And::name)] = logical<formulas::And>;
  loops.of[formulas::position_of(formulas::Or::name)] = logical<formulas::Or>;
  loops.of[formulas::position_of(formulas::Xor::name)] = logical<formulas::Xor>;
  return loops;
}

}  // namespace

// Constant initialisation matters: code run at start-up could use instructions that this machine lacks.
extern constinit const Variant kVariant{
    .elements = element_loops<float>(),
    .logical = logical_loops(),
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
