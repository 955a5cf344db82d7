#pragma once

#include <wick/wick.h>

#include "../support/testing.h"

namespace wick::test {

/// This rank's place, and its GPU if there are any.
struct Rank {
  std::shared_ptr<distributed::ProcessGroup> group = distributed::world();
  int rank = group->rank();
  int size = group->world_size();
  Device device = cuda::is_available() ? Device::cuda(group->local_rank()) : Device::cpu();

  /// The mean of the numbers from 1 to the number of ranks.
  double middle() const { return (size + 1) / 2.0; }

  bool is_same_on_all(const Tensor& x) const {
    const Tensor all = group->all_gather(x).cpu();
    return equal(all, all[0].expand_as(all));
  }
};

}  // namespace wick::test
