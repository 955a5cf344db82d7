// Compiled once for each instruction set.
#include <wick/kernels/box_muller.h>
#include <wick/kernels/philox.h>

#include "channelwise.h"
#include "compact_winograd.h"
#include "copy.h"
#include "lists.h"
#include "rows.h"
#include "sliding.h"

namespace wick::cpu::WICK_ISA {
namespace {

/// The compiler turns this into vector code, a block in each lane.
[[gnu::flatten]] void philox(std::uint64_t seed, std::uint64_t first_block, std::int64_t blocks, std::uint32_t* words) {
  for (std::int64_t i = 0; i < blocks; ++i) philox_block(seed, first_block + i, words + 4 * i);
}

[[gnu::flatten]] void to_normal(float* values, std::int64_t count, float mean, float deviation) {
  const Floats lane = Floats::of(packets::plset<Floats::Packet>(0)) * Floats(0.5F);
  // Takes the pairs of two vectors apart into their first and their second halves, or puts them together again.
  const auto regroup = [is_even = floor(lane) == lane](Floats& a, Floats& b) WICK_INLINED {
    const Floats firsts = select(is_even, a, b.exchanged<1>());
    b = select(is_even, a.exchanged<1>(), b);
    a = firsts;
  };
  for (std::int64_t i = 0; i < count; i += 2 * Floats::lanes) {
    Floats a = Floats::load(values + i);
    Floats b = Floats::load(values + i + Floats::lanes);
    regroup(a, b);
    box_muller(a, b, Floats(mean), Floats(deviation));
    regroup(a, b);
    a.store(values + i);
    b.store(values + i + Floats::lanes);
  }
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
    .f64_elements = element_loops<double>(),
    .i64_elements = element_loops<std::int64_t>(),
    .logical = logical_loops(),
    .rows = row_loops<float>(),
    .f64_rows = row_loops<double>(),
    .windows = window_loops<float>(),
    .f64_windows = window_loops<double>(),
    .sliding = sliding_loops<float>(),
    .winograd2 = winograd_transforms<2>(),
    .winograd4 = winograd_transforms<4>(),
    .strided_winograd = strided_winograd_transforms(),
    .compact_winograd = compact_winograd_loops(),
    .copy = copy_loops(),
    .philox = philox,
    .to_normal = to_normal,
    .has_new_nonfinite = has_new_nonfinite,
    .blend = blend,
    .to_half = to_half,
};

}  // namespace wick::cpu::WICK_ISA
