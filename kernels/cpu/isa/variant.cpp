// Compiled once for each instruction set.
#include "channelwise.h"
#include "copy.h"
#include "elements.h"
#include "winograd.h"

namespace wick::cpu::WICK_ISA {

// Constant initialisation matters: code run at start-up could use instructions that this machine lacks.
extern constinit const Variant kVariant{
    .elements = element_loops<float>(),
    .windows = window_loops<float>(),
    .winograd2 = winograd_transforms<2>(),
    .winograd4 = winograd_transforms<4>(),
    .from_f16 = copy<Eigen::half, float>,
    .to_f16 = copy<float, Eigen::half>,
    .from_bf16 = copy<Eigen::bfloat16, float>,
    .to_bf16 = copy<float, Eigen::bfloat16>,
};

}  // namespace wick::cpu::WICK_ISA
