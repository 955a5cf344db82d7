#pragma once

#include <wick/nn.h>

#include "testing.h"

namespace wick::test {

/// Holds a wrapped network against the same one on the CPU, on batches that divide evenly, unevenly and not at all.
inline void check_data_parallel(const std::vector<Device>& devices) {
  manual_seed(0);
  nn::Sequential plain{nn::Conv2d(2, 4, 3), nn::GroupNorm(2, 4), nn::Tanh(), nn::Flatten(), nn::Linear(16, 3)};
  plain.to(DType::f64);
  nn::DataParallel parallel(plain.clone(), {.devices = devices});
  for (const std::int64_t batch : {6, 7, 2, 1}) {
    const Tensor x = randn({batch, 2, 4, 4}, DType::f64).requires_grad_();
    const Tensor expected = plain(x);
    sum(square(expected)).backward();
    const Tensor input_gradient = x.grad();
    x.set_grad({});
    const Tensor actual = parallel(x);
    sum(square(actual)).backward();
    CHECK(actual.device() == devices[0]);
    CHECK(relative_error(actual, expected) < 1e-12);
    CHECK(relative_error(x.grad(), input_gradient) < 1e-12);
    for (const auto& [name, parameter] : parallel.named_parameters()) {
      CHECK(parameter.grad().device() == devices[0]);
      CHECK(relative_error(parameter.grad(), plain.named_parameters().at(name).grad()) < 1e-12);
    }
  }
}

}  // namespace wick::test
