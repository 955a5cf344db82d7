#include <wick/dispatch.h>
#include <wick/distributed.h>
#include <wick/internal/check.h>
#include <wick/internal/cuda_interface.h>
#include <wick/ops/factories.h>

#include <exception>

namespace wick::distributed {
namespace {

using Kind = Collective::Kind;

const cuda::Plugin* cuda_plugin_of(Device device) { return dynamic_cast<const cuda::Plugin*>(&backend_of(device)); }

/// MPI cannot add numbers of 16 bits, and neither library adds bools.
DType dtype_in_transit(const Collective& collective, Device device) {
  const DType dtype = collective.data.dtype();
  if (collective.kind != Kind::all_reduce) return dtype;
  if (dtype == DType::boolean) return DType::i32;
  return device.is_cpu() && size_of(dtype) == 2 ? DType::f32 : dtype;
}

}  // namespace

ProcessGroup::ProcessGroup() : exceptions_at_start_(std::uncaught_exceptions()) {}

ProcessGroup::ProcessGroup(std::unique_ptr<Transport> transport, const Place& place)
    : place_(place), exceptions_at_start_(std::uncaught_exceptions()), transport_(std::move(transport)) {
  check(transport_ != nullptr && place.rank >= 0 && place.rank < place.world_size && place.local_rank >= 0 &&
            place.local_rank < place.local_size,
        "ProcessGroup: needs a transport, and ranks below their sizes, not {} of {} and locally {} of {}", place.rank,
        place.world_size, place.local_rank, place.local_size);
}

ProcessGroup::~ProcessGroup() { leave(false); }

void ProcessGroup::leave(bool has_failed) noexcept {
  if (std::exchange(has_left_, true)) return;
  has_failed = has_failed || std::uncaught_exceptions() > exceptions_at_start_;
  if (gpu_transport_) gpu_transport_->leave(has_failed);
  if (transport_) transport_->leave(has_failed);
}

const std::shared_ptr<Transport>& ProcessGroup::transport_for(Device device) {
  if (device.is_cpu()) return transport_;
  if (!gpu_transport_) {
    gpu_transport_ = cuda_plugin_of(device)->make_transport(device, *this);
    gpu_ = device;
  }
  check(device == gpu_, "rank {} exchanges tensors on {}, and cannot on {} too; give each rank one GPU", rank(), gpu_,
        device);
  return gpu_transport_;
}

Wait ProcessGroup::start(Collective collective) {
  check(!has_left_, "the process group's job has ended");
  const Tensor x = collective.data.detach();
  check(x.has_data() || x.numel() == 0, "a tensor of shape {} has no data for ranks to exchange", x.shape());
  check(!x.storage()->is_read_only() && !x.spec().is_expanded(),
        "an expanded tensor or a read-only copy cannot take the result of an exchange; clone() it");
  if (!transport_ || x.numel() == 0) return [] {};

  const Device device = cuda_plugin_of(x.device()) != nullptr ? x.device() : Device::cpu();
  collective.data = x.to(device, dtype_in_transit(collective, device), MemoryFormat::contiguous);
  Mode::announce_access(collective.data, Mode::Access::write);
  const std::shared_ptr<Transport>& transport = transport_for(device);
  return [wait = transport->start(collective), alive = transport, result = collective.data, x] {
    wait();
    result.storage()->mark_written();
    if (result.storage() != x.storage()) x.copy_(result);
  };
}

Tensor ProcessGroup::all_reduce(const Tensor& x, ReduceOp op) {
  start({.kind = Kind::all_reduce, .data = x, .op = op})();
  return x;
}

Wait ProcessGroup::start_all_reduce(const Tensor& x, ReduceOp op) {
  return start({.kind = Kind::all_reduce, .data = x, .op = op, .in_background = true});
}

Tensor ProcessGroup::broadcast(const Tensor& x, int root) {
  check(root >= 0 && root < world_size(), "broadcast: there is no rank {} among {}", root, world_size());
  start({.kind = Kind::broadcast, .data = x, .root = root})();
  return x;
}

Tensor ProcessGroup::all_gather(const Tensor& x) {
  Shape shape{world_size()};
  for (const std::int64_t size : x.shape()) shape.push_back(size);
  Tensor all = empty(shape, {x.dtype(), x.device()});
  all[rank()].copy_(x.detach());
  start({.kind = Kind::all_gather, .data = all})();
  return all;
}

void ProcessGroup::barrier() { all_reduce(zeros({}, {DType::i32, Device::cpu()})); }

void ProcessGroup::progress() {
  if (transport_ && !has_left_) transport_->progress();
}

ZeroFirst::ZeroFirst(std::shared_ptr<ProcessGroup> group)
    : group_(std::move(group)), exceptions_at_start_(std::uncaught_exceptions()) {
  check(group_ != nullptr, "torch_distributed_zero_first: the group is null");
  if (group_->local_rank() == 0) return;
  const int failed = group_->all_reduce(full({}, -1, Device::cpu()), ReduceOp::max).item<int>();
  check(failed < 0, "rank {} failed in the part that it runs first", failed);
}

ZeroFirst::~ZeroFirst() {
  if (group_->local_rank() != 0) return;
  const bool has_failed = std::uncaught_exceptions() > exceptions_at_start_;
  try {
    group_->all_reduce(full({}, has_failed ? group_->rank() : -1, Device::cpu()), ReduceOp::max);
  } catch (...) {
    // The group's next exchange meets the same trouble, where it can throw.
  }
}

}  // namespace wick::distributed
