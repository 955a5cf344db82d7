#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/nn/init.h>
#include <wick/ops.h>

#include <cmath>
#include <numbers>

namespace wick::nn::init {
namespace {

double fan(std::string_view caller, const Tensor& x, FanMode mode) {
  check(x.dim() >= 2, "{}: needs a weight with two dimensions or more, not shape {}", caller, x.shape());
  const std::int64_t other = x.size(mode == FanMode::fan_in ? 0 : 1);
  const std::int64_t count = x.numel() == 0 ? 1 : x.numel() / other;
  return static_cast<double>(count);
}

double xavier_deviation(std::string_view caller, const Tensor& x, double gain) {
  return gain * std::sqrt(2 / (fan(caller, x, FanMode::fan_in) + fan(caller, x, FanMode::fan_out)));
}

double kaiming_deviation(std::string_view caller, const Tensor& x, const KaimingOptions& options) {
  return calculate_gain(options.nonlinearity, options.a) / std::sqrt(fan(caller, x, options.mode));
}

Tensor uniform_with(const Tensor& x, double deviation) {
  return init::uniform_(x, -std::numbers::sqrt3 * deviation, std::numbers::sqrt3 * deviation);
}

Tensor assign(const Tensor& x, const Tensor& values) {
  const NoGrad no_grad;
  return x.copy_(values);
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  if (nonlinearity == Nonlinearity::tanh) return 5.0 / 3;
  if (nonlinearity == Nonlinearity::relu) return std::numbers::sqrt2;
  if (nonlinearity == Nonlinearity::leaky_relu) return std::sqrt(2 / (1 + negative_slope * negative_slope));
  return nonlinearity == Nonlinearity::selu ? 0.75 : 1;
}

Tensor constant_(const Tensor& x, Scalar value) {
  const NoGrad no_grad;
  return x.fill_(value);
}

Tensor eye_(const Tensor& x) {
  check(x.dim() == 2, "eye_: needs a matrix, not shape {}", x.shape());
  return assign(x, eye(x.size(0), x.size(1), x.device()));
}

Tensor uniform_(const Tensor& x, double low, double high) {
  const NoGrad no_grad;
  return wick::uniform_(x, low, high, default_generator());
}

Tensor normal_(const Tensor& x, double mean, double deviation) {
  const NoGrad no_grad;
  return wick::normal_(x, mean, deviation, default_generator());
}

Tensor trunc_normal_(const Tensor& x, double mean, double deviation, double low, double high) {
  const auto below = [&](double bound) { return std::erfc((mean - bound) / deviation / std::numbers::sqrt2) / 2; };
  check(deviation > 0 && below(high) - below(low) >= 1e-3,
        "trunc_normal_: hardly any draw of mean {} and deviation {} lies from {} to {}", mean, deviation, low, high);
  if (!x.has_data()) return x;
  const auto draw = [&](std::int64_t count) {
    return init::normal_(empty({count}, {promote_types(x.dtype(), DType::f32), x.device()}), mean, deviation);
  };
  const auto is_outside = [&](const Tensor& values) { return (values < low) | (values > high); };
  const Tensor values = draw(x.numel());
  for (Tensor rejected = nonzero(is_outside(values)).flatten(); rejected.numel() > 0;) {
    const Tensor fresh = draw(rejected.numel());
    scatter_(values, 0, rejected, fresh);
    rejected = rejected[is_outside(fresh)];
  }
  return assign(x, values.view(x.shape()));
}

Tensor xavier_uniform_(const Tensor& x, double gain) {
  return uniform_with(x, xavier_deviation("xavier_uniform_", x, gain));
}
Tensor xavier_normal_(const Tensor& x, double gain) {
  return init::normal_(x, 0, xavier_deviation("xavier_normal_", x, gain));
}
Tensor kaiming_uniform_(const Tensor& x, const KaimingOptions& options) {
  return uniform_with(x, kaiming_deviation("kaiming_uniform_", x, options));
}
Tensor kaiming_normal_(const Tensor& x, const KaimingOptions& options) {
  return init::normal_(x, 0, kaiming_deviation("kaiming_normal_", x, options));
}

Tensor orthogonal_(const Tensor& x, double gain) {
  const auto columns = static_cast<std::int64_t>(fan("orthogonal_", x, FanMode::fan_in));
  if (x.numel() == 0 || !x.has_data()) return x;
  const auto [count, length] = std::minmax({x.size(0), columns});
  // Gram-Schmidt in f64, a block at a time against all earlier rows so that most of the work is matrix products.
  constexpr std::int64_t block = 32;
  const Tensor rows = randn({count, length}, {DType::f64, x.device()});
  const auto remove = [](const Tensor& vectors, const Tensor& basis) {
    vectors -= matmul(linear(vectors, basis), basis);
  };
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t start = i / block * block;
    if (i == start) remove(rows.slice(0, start, start + block), rows.slice(0, 0, start));
    remove(rows[i], rows.slice(0, start, i));
    rows[i] /= norm(rows[i]);
  }
  return assign(x, ((x.size(0) == count ? rows : rows.t()) * gain).reshape(x.shape()));
}

}  // namespace wick::nn::init
