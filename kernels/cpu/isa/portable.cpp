// The dtypes that are not worth a build per instruction set.
#include "rows.h"

namespace wick::cpu {

constinit const PortableLoops kPortableLoops{WICK_ISA::element_loops<double>(), WICK_ISA::element_loops<std::int64_t>(),
                                             WICK_ISA::row_loops<double>()};

}  // namespace wick::cpu
