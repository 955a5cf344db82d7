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

TEST_CASE("discrete draws have their distribution's frequencies") {
  manual_seed(4);
  const auto check_shares = [](const Tensor& draws, const Values& expected) {
    CHECK(relative_error(mean(one_hot(draws.to(DType::i64).flatten(), std::ssize(expected)).to(DType::f64), 0),
                         tensor(expected)) < 0.03);
  };
  check_shares(randint(-1, 3, {40'000}) + 1, {0.25, 0.25, 0.25, 0.25});
  check_shares(bernoulli_(empty({40'000}), 0.3), {0.7, 0.3});
  check_shares(bernoulli(full({40'000}, 0.9)), {0.1, 0.9});
  check_shares(multinomial(tensor({0.0, 1.0, 0.0, 3.0, 1.0, 0.0}), 40'000, true), {0, 0.2, 0, 0.6, 0.2, 0});
  check_shares(multinomial(tensor({1.0, 0.0, 3.0}).expand({40'000, 3}), 2).select(1, 1), {0.75, 0, 0.25});
  const Tensor order = randperm(1000);
  CHECK((values(sort(order).values) == values(arange(1000)) && values(order) != values(arange(1000))));
  CHECK_FAILS("u8 cannot hold both 0 and 256", randint(0, 257, {1}, DType::u8));
  CHECK_FAILS("2 of each row positive", multinomial(tensor({1.0, 0.0}), 2));
}

TEST_CASE("dropout keeps the mean, and its gradient has the same mask") {
  manual_seed(5);
  for (const DType dtype : {DType::f64, DType::f32, DType::bf16}) {
    const Tensor x = ones({8, 50, 10, 10}, dtype).contiguous(MemoryFormat::channels_last).requires_grad_();
    const Tensor y = dropout(x, 0.75);
    sum(y).backward();
    CHECK((y.dtype() == dtype && all((y == 0) | (y == 4)).item<bool>() && equal(x.grad(), y)));
    CHECK(std::abs(mean(y).item<double>() - 1) < 0.03);
    const Tensor channels = dropout2d(x);
    CHECK((equal(amax(channels, {2, 3}), amin(channels, {2, 3})) && amin(channels).item<int>() == 0));
    CHECK((equal(dropout(x, 0.5, false), x) && !any(dropout(x, 1)).item<bool>()));
  }
}

}  // namespace
}  // namespace wick::test
