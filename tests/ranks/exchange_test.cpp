#include <cmath>
#include <thread>

#include "ranks.h"

namespace wick::test {
namespace {

using distributed::ReduceOp;

TEST_CASE_FIXTURE(Rank, "ranks know their place, and share the host's cores") {
  REQUIRE(size > 1);
  CHECK((group->local_rank() == rank && group->local_size() == size));
  CHECK(get_num_threads() == std::max(usable_cores() / size, 1));
}

TEST_CASE_FIXTURE(Rank, "exchanges take any dtype and layout") {
  const double total = middle() * size;
  for (const DType dtype : kDTypes) {
    if (dtype == DType::boolean || (!device.is_cpu() && size_of(dtype) < 4)) continue;
    const auto own = [&] { return (tensor({{1, 2}, {0, 3}}) * (rank + 1)).to(device, dtype).t(); };
    CHECK(values(group->all_reduce(own())) == Values{total, 0, 2 * total, 3 * total});
    CHECK(values(group->all_reduce(own(), ReduceOp::min)) == Values{1, 0, 2, 3});
    CHECK(values(group->all_reduce(own(), ReduceOp::max))[0] == size);
    CHECK(values(group->all_reduce(own()[0], ReduceOp::product))[0] == std::tgamma(size + 1));
    CHECK(values(group->broadcast(own(), 1)) == Values{2, 0, 4, 6});
    CHECK(values(group->all_gather(own()).select(2, 0).select(1, 0)) == values(arange(1, size + 1)));
  }
  CHECK(values(group->all_reduce(tensor({rank == 1, false}, device))) == Values{1, 0});
  CHECK(group->all_gather(empty({0, 2}, device)).shape() == Shape{size, 0, 2});
  CHECK_FAILS("there is no rank 9", group->broadcast(ones({1}), 9));
  CHECK_FAILS("clone() it", group->all_reduce(ones({1}).expand({2})));
}

TEST_CASE_FIXTURE(Rank, "what was packed from a weight notices an exchange") {
  const Tensor weight = full({1, 2}, rank + 1.0, device);
  CHECK(linear(ones({1, 2}, device), weight).item<float>() == 2 * rank + 2);
  CHECK(linear(ones({1, 2}, device), group->broadcast(weight)).item<float>() == 2);
}

TEST_CASE_FIXTURE(Rank, "ranks may interleave background exchanges differently") {
  const Tensor large = full({1 << 20}, rank + 1.0);
  distributed::Wait wait;
  if (rank == 0) wait = group->start_all_reduce(large);
  CHECK(group->all_reduce(ones({})).item<int>() == size);
  if (rank != 0) wait = group->start_all_reduce(large);
  wait();
  CHECK(all(large == middle() * size).item<bool>());
}

TEST_CASE_FIXTURE(Rank, "rank 0 goes first, and its exception does not leave the others waiting") {
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch().count(); };
  std::int64_t finished = 0;
  {
    const auto first = torch_distributed_zero_first();
    if (rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    finished = now();
  }
  CHECK(argmin(group->all_gather(full({}, finished))).item<int>() == 0);
  CHECK_FAILS(rank == 0 ? "no space left" : "rank 0 failed in the part that it runs first", {
    const auto first = torch_distributed_zero_first();
    throw Error("no space left");
  });
}

}  // namespace
}  // namespace wick::test
