// Prints the nanoseconds that adding two tensors of eight elements takes. `./run rivals` also builds it on LibTorch.
#ifdef WITH_LIBTORCH
#include <ATen/ATen.h>
namespace library = at;
#else
#include <wick/ops.h>
namespace library = wick;
#endif

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

int main() {
  constexpr int calls = 20'000;
  // Once a process has had a second thread, as real ones do, the C library's counters and locks become atomic.
  std::thread([] {}).join();
  const library::Tensor a = library::rand({8});
  const library::Tensor b = library::rand({8});
  std::vector<double> times(31);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) const library::Tensor sum = a + b;
    time = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / calls;
  }
  std::sort(times.begin(), times.end());
  std::printf("%.1f\n", times[times.size() / 2]);
}
