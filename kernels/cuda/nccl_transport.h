#pragma once

#include <wick/distributed.h>

namespace wick::cuda {

/// Connects one GPU of each of the group's ranks. NCCL is opened only now, so nothing else depends on it.
std::unique_ptr<distributed::Transport> make_nccl_transport(Device device, distributed::ProcessGroup& group);

}  // namespace wick::cuda
