// The dtypes that are not worth a build per instruction set.
#include "rows.h"

namespace wick::cpu {
namespace WICK_ISA {
namespace {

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

constexpr PortableLoops portable_loops() {
  PortableLoops loops{element_loops<double>(), element_loops<std::int64_t>(), {}, row_loops<double>()};
  loops.logical[formulas::position_of(formulas::And::name)] = logical<formulas::And>;
  loops.logical[formulas::position_of(formulas::Or::name)] = logical<formulas::Or>;
  loops.logical[formulas::position_of(formulas::Xor::name)] = logical<formulas::Xor>;
  return loops;
}

}  // namespace
}  // namespace WICK_ISA

constinit const PortableLoops kPortableLoops = WICK_ISA::portable_loops();

}  // namespace wick::cpu
