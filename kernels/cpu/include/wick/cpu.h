#pragma once

#include <wick/export.h>

#include <string_view>
#include <vector>

namespace wick::cpu {

/// The instruction-set variants that this build has and this machine runs, slowest first: "baseline", "avx2",
/// "avx512" and "avx512bf16" on x86-64, "neon" on Arm.
WICK_API std::vector<std::string_view> available_isas();

/// The variant for which kernels are prepared: the one that `WICK_CPU_ISA` names, or else the fastest.
WICK_API std::string_view current_isa();

/// Changes the variant for kernels prepared from now on; existing plans keep theirs.
WICK_API void set_isa(std::string_view name);

}  // namespace wick::cpu
