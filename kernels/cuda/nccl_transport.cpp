#include "nccl_transport.h"

#include <wick/internal/shared_library.h>

#if __has_include(<nccl.h>)
#include <nccl.h>
#include <wick/ops/factories.h>

#include "context.h"
#include "memory.h"
#include "streams.h"

namespace wick::cuda {
namespace {

using distributed::Collective;

void* nccl_library() {
  static void* const library = dlopen("libnccl.so.2", RTLD_NOW);
  check(library != nullptr, "ranks exchange CUDA tensors by NCCL, but libnccl.so.2 did not load; install it");
  return library;
}

#define WICK_NCCL_FUNCTION(name) function_in<decltype(name)>(nccl_library(), #name)

void require_nccl(ncclResult_t status, const char* call) {
  if (status != ncclSuccess)
    fail("{} failed: {}; NCCL_DEBUG=WARN tells more", call, WICK_NCCL_FUNCTION(ncclGetErrorString)(status));
}

#define WICK_NCCL(name, ...) require_nccl(WICK_NCCL_FUNCTION(name)(__VA_ARGS__), #name)

/// In the order of `kDTypes` and of `ReduceOp`.
constexpr std::array kTypes{ncclUint8,   ncclUint8,    ncclInt8,    ncclInt32,  ncclInt64,
                            ncclFloat16, ncclBfloat16, ncclFloat32, ncclFloat64};
constexpr std::array kOperations{ncclSum, ncclProd, ncclMin, ncclMax};

/// Exchanges go on the caller's stream. Those in the background have a stream and a communicator of their own, since a
/// communicator must see the same order on every rank.
class NcclTransport final : public distributed::Transport {
 public:
  NcclTransport(Device device, distributed::ProcessGroup& group)
      : device_(device.index()), rank_(group.rank()), ranks_(group.world_size()), background_(device) {
    const DeviceScope scope(device_);
    for (ncclComm_t& lane : lanes_) {
      ncclUniqueId id{};
      if (rank_ == 0) WICK_NCCL(ncclGetUniqueId, &id);
      group.broadcast(from_blob(reinterpret_cast<std::uint8_t*>(&id), {sizeof id}));
      WICK_NCCL(ncclCommInitRank, &lane, ranks_, id, rank_);
    }
  }

  distributed::Wait start(const Collective& collective) override {
    const DeviceScope scope(device_);
    if (!collective.in_background) {
      queue(collective, lanes_[0]);
      return [] {};
    }
    const Stream callers = Stream::current(background_.device());
    background_.wait_stream(callers);
    const StreamGuard guard(background_);
    queue(collective, lanes_[1]);
    return [end = background_.record_event(), device = callers.device()] { Stream::current(device).wait_event(end); };
  }

  void leave(bool has_failed) noexcept override {
    clean_up_on(device_, [&] {
      for (ncclComm_t lane : lanes_) has_failed ? WICK_NCCL(ncclCommAbort, lane) : WICK_NCCL(ncclCommDestroy, lane);
    });
  }

 private:
  void queue(const Collective& collective, ncclComm_t lane) const {
    std::byte* const data = collective.address();
    cudaStream_t stream = StreamState::current(device_).stream();
    DeviceMemory::of(device_).note_use(data);
    const std::int64_t share = collective.bytes() / ranks_;
    switch (collective.kind) {
      case Collective::Kind::all_reduce:
        return WICK_NCCL(ncclAllReduce, data, data, collective.data.numel(),
                         kTypes[static_cast<int>(collective.data.dtype())],
                         kOperations[static_cast<int>(collective.op)], lane, stream);
      case Collective::Kind::broadcast:
        return WICK_NCCL(ncclBroadcast, data, data, collective.bytes(), ncclUint8, collective.root, lane, stream);
      case Collective::Kind::all_gather:
        return WICK_NCCL(ncclAllGather, data + rank_ * share, data, share, ncclUint8, lane, stream);
    }
  }

  int device_;
  int rank_;
  int ranks_;
  Stream background_;
  std::array<ncclComm_t, 2> lanes_{};
};

}  // namespace

std::unique_ptr<distributed::Transport> make_nccl_transport(Device device, distributed::ProcessGroup& group) {
  return std::make_unique<NcclTransport>(device, group);
}

}  // namespace wick::cuda
#else
std::unique_ptr<wick::distributed::Transport> wick::cuda::make_nccl_transport(Device /*device*/,
                                                                              distributed::ProcessGroup& /*group*/) {
  fail(
      "ranks exchange CUDA tensors by NCCL, but the CUDA plug-in was built without nccl.h; install it and build again");
}
#endif
