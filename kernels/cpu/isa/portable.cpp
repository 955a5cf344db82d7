// The dtypes that are not worth a build per instruction set.
#include "channelwise.h"
#include "copy.h"
#include "rows.h"

namespace wick::cpu {
namespace WICK_ISA {
namespace {

/// In the order of `DType`.
using ElementTypes = std::tuple<BoolByte, std::uint8_t, std::int8_t, std::int32_t, std::int64_t, Eigen::half,
                                Eigen::bfloat16, float, double>;

template <int... Pair>
constexpr PortableLoops portable_loops(std::integer_sequence<int, Pair...> /*pairs*/) {
  constexpr int count = kDTypes.size();
  PortableLoops loops{
      element_loops<double>(), element_loops<std::int64_t>(), row_loops<double>(), window_loops<double>(), {}};
  ((loops.copy[Pair / count][Pair % count] =
        copy<std::tuple_element_t<Pair / count, ElementTypes>, std::tuple_element_t<Pair % count, ElementTypes>>),
   ...);
  return loops;
}

}  // namespace
}  // namespace WICK_ISA

constinit const PortableLoops kPortableLoops =
    WICK_ISA::portable_loops(std::make_integer_sequence<int, kDTypes.size() * kDTypes.size()>{});

}  // namespace wick::cpu
