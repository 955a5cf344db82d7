#include <wick/storage.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "../op_table/running.h"
#include "../support/testing.h"

namespace wick::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

TEST_CASE("formulas hold at NaN, infinity and the ends of f32's range") {
  for_each_isa([] { check_formulas_at_extremes(Device::cpu()); });
}

TEST_CASE("a NaN anywhere reaches a maximum, a minimum and a pooling") {
  for_each_isa([] {
    for (std::int64_t position = 0; position < 90; position += 7) {
      const Tensor x = randn({90});
      x[position].fill_(kNan);
      CHECK(std::isnan(amax(x).item<float>()));
      CHECK(std::isnan(amin(x).item<float>()));
      CHECK(argmax(x).item<std::int64_t>() == position);
      CHECK(std::isnan(max_pool2d(x.view({1, 9, 10}), {9, 10}).item<float>()));
      CHECK(std::isnan(amax(x.view({45, 2}), {0})[position % 2].item<float>()));
    }
  });
}

TEST_CASE("exp is good to a few ulp over all of f32's range") {
  const Tensor x = linspace(-86.9, 88.7, 200'001);
  const Tensor expected = exp(x.to(DType::f64));
  for_each_isa([&] { CHECK(amax(abs(exp(x) / expected - 1)).item<double>() < 0x1p-22); });
}

TEST_CASE("sigmoid and SiLU are good to a few ulp, far into the tails") {
  const Tensor x = linspace(-86, 120, 400'001);
  const Tensor wide = x.to(DType::f64);
  const Tensor gate = 1 / (1 + exp(-wide));
  const Tensor huge = exp(linspace(5, 88.7, 2001));
  for_each_isa([&] {
    CHECK(amax(abs(sigmoid(x) / gate - 1)).item<double>() < 0x1p-21);
    CHECK(amax(abs(silu(x) - wide * gate) / (abs(wide) * gate + 1e-300)).item<double>() < 0x1p-21);
    CHECK(equal(silu(huge), huge));
    CHECK(equal(silu(-huge), zeros_like(huge)));
  });
}

TEST_CASE("exp and log in f64 are within two ulp of the C library's, down to subnormal numbers") {
  const Tensor x =
      cat({linspace(-750, 711, 100'001, DType::f64), tensor({-kInfinity, kInfinity, 0.0, 1e-20}, DType::f64)});
  const auto count_wrong = [](const Tensor& own, const Tensor& arguments, double (*exact)(double)) {
    const Values results = values(own);
    const Values all = values(arguments);
    std::size_t i = 0;
    return std::count_if(all.begin(), all.end(), [&](double argument) {
      const double result = results[i++];
      const double expected = exact(argument);
      return result != expected && !(std::isnan(result) && std::isnan(expected)) &&
             !(std::abs(result - expected) <= std::min(std::abs(expected), 1e308) * 0x1p-51 + 0x1p-1074);
    });
  };
  for_each_isa([&] {
    CHECK(count_wrong(exp(x), x, std::exp) == 0);
    const Tensor arguments = cat({exp(x), x, x / 2000 + 1});
    CHECK(count_wrong(log(arguments), arguments, std::log) == 0);
  });
}

TEST_CASE("log keeps its digits near 1 and for subnormal numbers, and tan over hundreds of periods") {
  const Tensor x = cat({exp(linspace(-103, 88.7, 40'000)) + 0x1p-149, linspace(0.6, 1.5, 40'000)});
  const Tensor poles = (arange(-600, 600, 1, DType::f64) * (std::numbers::pi / 2)).to(DType::f32);
  const auto error = [](const Tensor& own, const Tensor& exact) {
    return amax(abs(own - exact) / (abs(exact) + 1e-300)).item<double>();
  };
  for_each_isa([&] {
    CHECK(error(log(x), log(x.to(DType::f64))) < 0x1p-22);
    CHECK(error(tan(poles + 0.5), tan((poles + 0.5).to(DType::f64))) < 0x1p-21);
    CHECK(equal(sign(tan(poles)), sign(tan(poles.to(DType::f64))).to(DType::f32)));
  });
}

TEST_CASE("integers divide exactly, however large") {
  std::vector<std::int64_t> dividends;
  for (int bits = 0; bits < 63; ++bits) {
    for (const int offset : {-3, -1, 0, 1})
      dividends.insert(dividends.end(), {(std::int64_t{1} << bits) + offset, offset - (std::int64_t{1} << bits)});
  }
  const Tensor a = tensor(dividends);
  for_each_isa([&] {
    for (const std::int64_t b :
         {std::int64_t{1}, std::int64_t{-1}, std::int64_t{7}, std::int64_t{-3}, (std::int64_t{1} << 50) + 1}) {
      const auto quotients = floor_divide(a, b).to_vector<std::int64_t>();
      const auto rests = remainder(a, b).to_vector<std::int64_t>();
      for (std::size_t i = 0; i < dividends.size(); ++i) {
        const std::int64_t rest = (dividends[i] % b + b) % b;
        CHECK((rests[i] == rest && quotients[i] == (dividends[i] - rest) / b));
      }
    }
  });
}

TEST_CASE("a few of many values come in the order of a stable sort, with NaN as the largest") {
  manual_seed(0);
  const Tensor x = randint(0, 40, {6, 700}).to(DType::f32);
  x[1][3].fill_(kNan);
  x[2][650].fill_(kNan);
  x[3].slice(0, 0, 20).fill_(kNan);
  for (const bool largest : {false, true})
    CHECK(equal(topk(x, 9, 1, largest).indices, sort(x, 1, largest).indices.slice(1, 0, 9)));
}

TEST_CASE("a product's gradient is that of the other factors, where some are zero") {
  const Tensor x = tensor({{2.0, 3.0, 4.0}, {2.0, 0.0, 4.0}, {0.0, 0.0, 4.0}}).requires_grad_();
  sum(prod(x, 1)).backward();
  CHECK(values(x.grad()) == Values{12, 8, 6, 0, 8, 0, 0, 0, 0});
}

TEST_CASE("a NaN anywhere in a row reaches all of its softmax") {
  for_each_isa([] {
    for (std::int64_t position = 0; position < 70; position += 3) {
      const Tensor x = randn({70, 70});
      x[position][position].fill_(kNan);
      for (const std::int64_t dim : {0, 1}) {
        CHECK(sum(isnan(softmax(x, dim))).item<std::int64_t>() == 70);
        CHECK(sum(isnan(log_softmax(x, dim))).item<std::int64_t>() == 70);
      }
    }
  });
}

TEST_CASE("the other vector functions are good to a few ulp, beside the C library's in f64") {
  const Tensor magnitudes = exp(linspace(-40, 4.49, 50'001));
  const Tensor x = cat({magnitudes, -magnitudes, linspace(0.9, 1, 10'001)});
  const Tensor within_one = clamp(x, -1, 0.99999994);
  using Function = Tensor (*)(const Tensor&);
  for_each_isa([&] {
    for (const Function function : {Function(tan), Function(atan), Function(sinh), Function(cosh)})
      CHECK(amax(abs(function(x) / function(x.to(DType::f64)) - 1)).item<double>() < 0x1p-21);
    for (const Function function : {Function(asin), Function(acos)})
      CHECK(amax(abs(function(within_one) / function(within_one.to(DType::f64)) - 1)).item<double>() < 0x1p-21);
    const Values edges{0.0, -0.0, 1, -2, kInfinity, -kInfinity};
    for (const double y : edges) {
      for (const double other : edges) {
        const auto angle = atan2(full({}, y), full({}, other)).item<double>();
        CHECK((std::abs(angle - std::atan2(y, other)) < 3e-7 && std::signbit(angle) == std::signbit(y)));
      }
    }
  });
}

TEST_CASE("powers and logarithms to a base are within an ulp of the C library's, and exact where they can be") {
  manual_seed(0);
  const Tensor x = cat({exp(linspace(-103, 88.7, 40'000, DType::f64)).to(DType::f32), linspace(0.99, 1.01, 8'000)});
  const Tensor wide = x.to(DType::f64);
  const Tensor exponents = ((rand({48'000}) * 160 - 80) / log(wide)).to(DType::f32);
  const auto error = [](const Tensor& own, const Tensor& exact) {
    return amax(abs(own - exact) / (abs(exact) + 1e-300)).item<double>();
  };
  for_each_isa([&] {
    CHECK(error(log2(x), log2(wide)) < 0x1.1p-24);
    CHECK(error(log10(x), log10(wide)) < 0x1.1p-24);
    const Tensor finite = clamp(exponents, -1e9, 1e9);
    CHECK(error(pow(x, finite), pow(wide, finite.to(DType::f64))) < 0x1.1p-24);
    CHECK(values(log10(tensor({1.0, 10.0, 1e3, 1e10}))) == Values{0, 1, 3, 10});
    const Values edges{0.0, -0.0, 0x1p-149, 1, 3, -2, 5, 200, -200, kInfinity, -kInfinity, kNan};
    for (const double base : edges) {
      for (const double power : edges) {
        const auto own = pow(full({16}, base), full({16}, power))[0].item<float>();
        const auto exact = static_cast<float>(std::pow(base, power));
        CHECK((std::isnan(exact) ? std::isnan(own) : std::bit_cast<int>(own) == std::bit_cast<int>(exact)));
      }
    }
  });
}

TEST_CASE("a remainder is exact, also next to a multiple and for a huge quotient") {
  manual_seed(0);
  const Tensor b = randn({4096});
  for (const Tensor& a :
       {randn({4096}) * 100, round(randn({4096}) * 1000) * b, randn({4096}) * 1e12, randn({4096}) * 1e-30})
    for_each_isa([&] { CHECK(equal(a % b, (a.to(DType::f64) % b.to(DType::f64)).to(DType::f32))); });
}

TEST_CASE("logic takes any byte in a bool for true") {
  std::array<std::uint8_t, 4> bytes{2, 1, 0, 4};
  const Tensor odd = from_blob(bytes.data(), TensorSpec::contiguous({4}, DType::boolean, Device::cpu()));
  CHECK(values(odd & flip(odd, 0)) == Values{1, 0, 0, 1});
  CHECK(values(odd ^ true) == Values{0, 0, 1, 0});
  CHECK(values(odd.view({2, 2}).t() | odd.slice(0, 1, 3).view({2, 1})) == Values{1, 1, 1, 1});
}

TEST_CASE("softmax gives a masked entry exactly zero") {
  for_each_isa([] { CHECK(values(softmax(tensor({1.0, -kInfinity, 1.0}), 0)) == Values{0.5, 0, 0.5}); });
}

TEST_CASE("a long f32 sum keeps its accuracy") {
  for_each_isa(
      [] { CHECK(sum(full({1 << 24}, 0.1)).item<double>() == doctest::Approx(0.1 * (1 << 24)).epsilon(1e-6)); });
  CHECK(sum(full({1 << 22, 2}, 0.1), {0})[1].item<double>() == doctest::Approx(0.1 * (1 << 22)).epsilon(2e-6));
  CHECK(mean(full({100'000}, 2, DType::f16)).item<double>() == 2);
}

TEST_CASE("a deep convolution rounds little more than a shallow one") {
  // PyTorch's error is 2.3e-7 at any depth, and Wick's may be five times that.
  for_each_isa([] {
    for (const auto& [side, stride] : {std::pair(2, 1), {16, 1}, {32, 2}}) {
      const Tensor x = silu(randn({1, 512, side, side}) / 2);
      const Tensor weight = randn({16, 512, 3, 3});
      const Conv2dOptions options{.stride = stride, .padding = 1};
      const Tensor exact = conv2d(x.to(DType::f64), weight.to(DType::f64), {}, options);
      CHECK((norm(conv2d(x, weight, {}, options) - exact) / norm(exact)).item<double>() < 5 * 2.3e-7);
    }
  });
}

TEST_CASE("SiLU after a bf16 layer errs little more than its rounding, over all of bf16's range") {
  const Tensor magnitudes = exp(linspace(-80, 88, 8192));
  const Tensor x = cat({magnitudes, -clamp(magnitudes, {}, 80)}).view({-1, 2}).to(DType::bf16);
  const OpCase layer{.op = [](const Tensors& inputs) { return silu(linear(inputs[0], inputs[1])); }};
  const Tensor expected = silu(x.to(DType::f64));
  for_each_isa([&] {
    const Tensor result = run_compiled(layer, {x, eye(2).to(DType::bf16)}, 1);
    CHECK(amax(abs(result / expected - 1)).item<double>() < 1.05 * 0x1p-8);
  });
}

TEST_CASE("16-bit floats round to the nearest even") {
  for_each_isa([] {
    // Repeated, so that both the vector loop and the tail see each value.
    const auto through = [](double value, DType dtype) { return values(full({19}, value).to(dtype).to(DType::f32)); };
    CHECK(through(1 + 0x1p-8, DType::bf16) == Values(19, 1));
    CHECK(through(1 + 0x3p-8, DType::bf16) == Values(19, 1 + 0x1p-6));
    CHECK(through(1 + 0x1p-11, DType::f16) == Values(19, 1));
    CHECK(through(1 + 0x3p-11, DType::f16) == Values(19, 1 + 0x1p-9));
    CHECK(through(65520, DType::f16) == Values(19, kInfinity));
    CHECK(through(0x1p-24, DType::f16) == Values(19, 0x1p-24));
    for (const DType dtype : {DType::bf16, DType::f16}) {
      for (const double value : through(kNan, dtype)) CHECK(std::isnan(value));
    }
  });
}

TEST_CASE("moving elements keeps every bit") {
  for (const DType dtype : {DType::f16, DType::bf16, DType::i32}) {
    // Each pattern of 16 bits, in both halves of a word.
    std::vector<std::uint16_t> bits(2 << 16);
    for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = static_cast<std::uint16_t>(i / 2);
    const Tensor all =
        from_blob(bits.data(), TensorSpec::contiguous({(4 << 16) / size_of(dtype)}, dtype, Device::cpu()));
    for_each_isa([&] {
      for (const std::int64_t rows : {4, 256}) {
        const Tensor turned = flip(all.view({rows, -1}), 1).t().contiguous();
        const Tensor back = flip(turned.t().contiguous(), 1).clone();
        CHECK(std::memcmp(back.storage()->data(), bits.data(), 4 << 16) == 0);
      }
    });
  }
}

TEST_CASE("a triangle keeps large integers and truth values") {
  constexpr std::int64_t large = (std::int64_t{1} << 60) + 1;
  CHECK(equal(tril(full({2, 2}, large)), tensor({1, 0, 1, 1}).view({2, 2}) * large));
  CHECK(values(triu(ones({2, 2}, DType::boolean), 1)) == Values{0, 1, 0, 0});
}

TEST_CASE("conversions between all dtypes keep small whole numbers") {
  for (const DType from : kDTypes) {
    for (const DType to : kDTypes) {
      const bool has_bool = from == DType::boolean || to == DType::boolean;
      CHECK(values(tensor({0, 1, 100}, from).to(to)) == Values{0, 1, has_bool ? 1.0 : 100.0});
    }
  }
  CHECK(values(tensor({-2.9, 2.9}).to(DType::i32)) == Values{-2, 2});
  CHECK(values(tensor({250}, DType::u8) + 10) == Values{4});
  CHECK((tensor({std::int64_t{1} << 60}) + 1).item<std::int64_t>() == (std::int64_t{1} << 60) + 1);
}

}  // namespace
}  // namespace wick::test
