// NCCL by its contract, carried by MPI. A call reads what its stream has queued so far, and its result arrives only
// when something waits for that stream.
#include <mpi.h>
#include <nccl.h>

#include <cstring>
#include <vector>

#include "simulator.h"

struct ncclComm {
  int rank;
  int ranks;
  MPI_Comm peers{};
};

namespace {

using wick::simulator::expect;
using Bytes = std::vector<char>;

Bytes from_all(ncclComm_t comm, const void* own, std::size_t bytes) {
  Bytes all(bytes * comm->ranks);
  std::memcpy(all.data() + comm->rank * bytes, own, bytes);
  if (comm->ranks > 1) MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), bytes, MPI_BYTE, comm->peers);
  return all;
}

Bytes from_all_gpus(ncclComm_t comm, const void* own, std::size_t bytes, cudaStream_t stream) {
  wick::simulator::expect_device_memory(own, bytes);
  cudaStreamSynchronize(stream);
  return from_all(comm, own, bytes);
}

ncclResult_t deliver(const Bytes& result, void* to, cudaStream_t stream) {
  wick::simulator::expect_device_memory(to, result.size());
  const cudaError_t status = wick::simulator::launch(stream, [=] { std::memcpy(to, result.data(), result.size()); });
  return status == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

template <class T>
Bytes reduced(const void* own, std::size_t count, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  Bytes all = from_all_gpus(comm, own, count * sizeof(T), stream);
  T* const values = reinterpret_cast<T*>(all.data());
  for (std::size_t i = count; i < count * comm->ranks; ++i) {
    T& a = values[i % count];
    const T b = values[i];
    a = op == ncclSum ? a + b : op == ncclProd ? a * b : op == ncclMax ? std::max(a, b) : std::min(a, b);
  }
  all.resize(count * sizeof(T));
  return all;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* ncclGetErrorString(ncclResult_t /*status*/) { return "a simulated error"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static char last = 0;
  std::memset(id, ++last, sizeof *id);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  *comm = new ncclComm{rank, ranks};
  if (ranks > 1) MPI_Comm_dup(MPI_COMM_WORLD, &(*comm)->peers);
  const Bytes ids = from_all(*comm, &id, sizeof id);
  expect(ids[0] != 0 && ids == Bytes(ids.size(), ids[0]), "the ranks of a communicator have different ids");
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) { return ncclCommDestroy(comm); }

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  switch (type) {
    case ncclInt32:
      return deliver(reduced<std::int32_t>(from, count, op, comm, stream), to, stream);
    case ncclInt64:
      return deliver(reduced<std::int64_t>(from, count, op, comm, stream), to, stream);
    case ncclFloat32:
      return deliver(reduced<float>(from, count, op, comm, stream), to, stream);
    case ncclFloat64:
      return deliver(reduced<double>(from, count, op, comm, stream), to, stream);
    default:
      return ncclInvalidArgument;
  }
}

ncclResult_t ncclBroadcast(const void* from, void* to, std::size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  expect(type == ncclUint8, "only bytes are simulated");
  const Bytes all = from_all_gpus(comm, from, count, stream);
  return deliver({all.begin() + root * count, all.begin() + (root + 1) * count}, to, stream);
}

ncclResult_t ncclAllGather(const void* from, void* to, std::size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  expect(type == ncclUint8, "only bytes are simulated");
  return deliver(from_all_gpus(comm, from, count, stream), to, stream);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
