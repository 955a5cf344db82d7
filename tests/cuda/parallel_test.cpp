#include <dlfcn.h>

#include "../support/data_parallel.h"
#include "device.h"

namespace wick::test {
namespace {

/// For one rank, every exchange leaves the data as they are.
struct Alone final : distributed::Transport {
  distributed::Wait start(const distributed::Collective& /*collective*/) override {
    return [] {};
  }
};

TEST_SUITE_BEGIN("training");

TEST_CASE("NCCL takes each exchange, which one GPU is enough to show" *
          doctest::skip(!has_gpus() || dlopen("libnccl.so.2", RTLD_LAZY) == nullptr)) {
  distributed::ProcessGroup group(std::make_unique<Alone>(), {});
  const Tensor x = arange(6, {DType::f32, device()}).view({2, 3});
  CHECK(values(group.all_reduce((x * 2).t())) == Values{0, 6, 2, 8, 4, 10});
  CHECK(values(group.broadcast(x + 1)) == Values{1, 2, 3, 4, 5, 6});
  CHECK(values(group.all_gather(x[1])) == Values{3, 4, 5});
  const Tensor later = x * 3;
  group.start_all_reduce(later)();
  CHECK(sum(later).item<float>() == 45);
}

TWO_GPU_TEST("DataParallel takes all GPUs, and gives the results and gradients of one") {
  CHECK(std::ssize(nn::DataParallel(std::make_shared<nn::Linear>(1, 1)).devices()) == cuda::device_count());
  check_data_parallel({Device::cuda(1), Device::cuda(0)});
}

TEST_SUITE_END();

}  // namespace
}  // namespace wick::test
