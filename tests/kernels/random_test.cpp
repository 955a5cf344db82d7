#include <cmath>

#include "../support/testing.h"

namespace wick::test {
namespace {

TEST_CASE("the stream is Philox4x32-10") {
  // The published answer for a zero key and counter, of which a uniform f32 takes the top 24 bits.
  Generator generator(0);
  Values expected;
  for (const std::uint32_t word : {0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U}) {
    expected.push_back(std::ldexp(word >> 8U, -24));
  }
  CHECK(values(uniform_(empty({4}), 0, 1, generator)) == expected);
}

TEST_CASE("draws depend on the seed alone") {
  const auto draw = [](std::uint64_t seed, int count) {
    const Threads threads(count);
    manual_seed(seed);
    return values(randn({50'001}));
  };
  CHECK(draw(7, 1) == draw(7, 3));
  CHECK(draw(7, 1) != draw(8, 1));
  CHECK(values(rand({8})) != values(rand({8})));

  manual_seed(1);
  const Tensor plain = rand({5, 7});
  manual_seed(1);
  CHECK(values(uniform_(empty({7, 5}).transpose(0, 1))) == values(plain));
}

TEST_CASE("draws have their distribution's range and moments") {
  manual_seed(3);
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    const Tensor uniform = rand({200'000}, dtype).to(DType::f64);
    CHECK(amin(uniform).item<double>() >= 0);
    CHECK(amax(uniform).item<double>() < 1);
    CHECK(std::abs(mean(uniform).item<double>() - 0.5) < 0.005);

    const Tensor normal = (normal_(empty({200'000}, dtype), 1, 2).to(DType::f64) - 1) / 2;
    const Tensor square = normal * normal;
    CHECK(std::abs(mean(normal).item<double>()) < 0.01);
    CHECK(std::abs(mean(square).item<double>() - 1) < 0.015);
    CHECK(std::abs(mean(square * square).item<double>() - 3) < 0.1);
  }
}

}  // namespace
}  // namespace wick::test
