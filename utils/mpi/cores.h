#pragma once

#include <mpi.h>

namespace wick::distributed {

/// Gives this rank its share of the cores that the ranks of `host` have between them.
void share_cores(MPI_Comm host, int ranks);

}  // namespace wick::distributed
