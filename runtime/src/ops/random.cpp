#include <wick/internal/check.h>
#include <wick/ops.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "pointwise.h"

namespace wick {
namespace {

thread_local Generator* scoped_generator = nullptr;

OutputSpecs infer_random(const OpCall& call) { return {call.attributes_as<RandomAttributes>().spec}; }

OutputSpecs infer_real_random(const OpCall& call) {
  const DType dtype = call.attributes_as<RandomAttributes>().spec.dtype;
  check(is_floating_point(dtype), "{}: needs a floating dtype, not {}", call.op.name, dtype);
  return infer_random(call);
}

constinit const Op kUniform{.name = "uniform", .infer = infer_real_random, .random = true};
constinit const Op kNormal{.name = "normal", .infer = infer_real_random, .random = true};
constinit const Op kBernoulli{.name = "bernoulli", .infer = infer_random, .random = true};
constinit const Op kRandint{.name = "randint", .infer = infer_random, .random = true};

void masked_scale_gradient(Backward& b);

/// `x * scale` where a mask holds, and zero elsewhere.
constinit const Op kMaskedScale{.name = "masked_scale",
                                .infer = infer_real,
                                .gradient = masked_scale_gradient,
                                .keeps = {.inputs = {1, 2}},
                                .pointwise = true};

void masked_scale_gradient(Backward& b) { b.set(0, b.consume_grad(kMaskedScale, {b.input(1), b.input(2)})); }

void check_probability(std::string_view op, double p) {
  check(p >= 0 && p <= 1, "{}: the probability must be from 0 to 1, not {}", op, p);
}

/// Drops the elements of `x` in the units of `mask`, a layout without gaps.
Tensor drop(const Tensor& x, double p, TensorSpec mask) {
  mask.dtype = DType::boolean;
  const Tensor kept(mask);
  bernoulli_(kept.permute(mask.dim_order()), 1 - p);  // drawn in the order of memory
  return apply(kMaskedScale, {x, kept, p < 1 ? 1 / (1 - p) : 0});
}

}  // namespace

NamedTensors Generator::state_dict() const {
  const Position now = position();
  return {{"seed", full({}, static_cast<std::int64_t>(now.seed), Device::cpu())},
          {"block", full({}, static_cast<std::int64_t>(now.block), Device::cpu())}};
}

void Generator::load_state_dict(const NamedTensors& state) {
  const auto word = [&](std::string_view name) {
    return static_cast<std::uint64_t>(state.at(name).item<std::int64_t>());
  };
  seek({word("seed"), word("block")});
}

Generator& default_generator() {
  static Generator shared;
  return scoped_generator != nullptr ? *scoped_generator : shared;
}

DefaultGenerator::DefaultGenerator(Generator& generator) : outer_(std::exchange(scoped_generator, &generator)) {}
DefaultGenerator::~DefaultGenerator() { scoped_generator = outer_; }

void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

const Tensor& uniform_(const Tensor& x, double low, double high, Generator& generator) {
  check(low <= high, "uniform_: the range from {} to {} is empty", low, high);
  call_op_into(x, kUniform, {}, RandomAttributes{&generator, x.spec(), low, high - low});
  return x;
}

const Tensor& normal_(const Tensor& x, double mean, double deviation, Generator& generator) {
  check(deviation >= 0, "normal_: the deviation must not be negative, but is {}", deviation);
  call_op_into(x, kNormal, {}, RandomAttributes{&generator, x.spec(), mean, deviation});
  return x;
}

const Tensor& bernoulli_(const Tensor& x, double p, Generator& generator) {
  check_probability("bernoulli_", p);
  call_op_into(x, kBernoulli, {}, RandomAttributes{&generator, x.spec(), p});
  return x;
}

Tensor rand(const Shape& shape, const TensorOptions& options, Generator& generator) {
  return uniform_(empty(shape, options), 0, 1, generator);
}
Tensor randn(const Shape& shape, const TensorOptions& options, Generator& generator) {
  return normal_(empty(shape, options), 0, 1, generator);
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, const TensorOptions& options,
               Generator& generator) {
  check(low < high, "randint: there is no integer from {} up to {}", low, high);
  const DType dtype = options.dtype.value_or(DType::i64);
  const Tensor ends = tensor({low, high - 1}, Device::cpu());
  check(dtype == DType::i64 || equal(ends.to(dtype).to(DType::i64), ends), "randint: {} cannot hold both {} and {}",
        dtype, low, high - 1);
  const Tensor result = empty(shape, {DType::i64, options.device});
  call_op_into(result, kRandint, {},
               RandomAttributes{.generator = &generator, .spec = result.spec(), .low = low, .high = high});
  return result.to(dtype);
}

Tensor randperm(std::int64_t count, const TensorOptions& options, Generator& generator) {
  return argsort(rand({count}, {DType::f64, options.device}, generator)).to(options.dtype.value_or(DType::i64));
}

Tensor bernoulli(const Tensor& probabilities, Generator& generator) {
  const Tensor p = probabilities.detach();
  check(!p.has_data() || all((p >= 0) & (p <= 1)).item<bool>(), "bernoulli: each probability must be from 0 to 1");
  return (rand(p.shape(), {promote_types(p.dtype(), DType::f32), p.device()}, generator) < p).to(p.dtype());
}

Tensor multinomial(const Tensor& weights, std::int64_t count, bool replacement, Generator& generator) {
  check((weights.dim() == 1 || weights.dim() == 2) && count > 0, "multinomial: cannot draw {} from weights of shape {}",
        count, weights.shape());
  const Tensor w = weights.detach().to(DType::f64);
  const std::int64_t needed = replacement ? 1 : count;
  check(!w.has_data() || (all(isfinite(w) & (w >= 0)) & all(sum(w > 0, -1) >= needed)).item<bool>(),
        "multinomial: the weights must be finite and not negative, and {} of each row positive", needed);
  const TensorOptions options{DType::f64, w.device()};
  // Each index waits for an exponential time, at its weight's rate, and the first to arrive are drawn.
  if (!replacement) return topk(w / (1e-300 - log1p(-rand(w.shape(), options, generator))), count).indices;

  // A binary search for the number of running totals that a draw reaches.
  const Tensor totals = cumsum(w, -1);
  Shape shape = w.shape();
  shape.back() = count;
  const Tensor draws = rand(shape, options, generator) * totals.slice(-1, -1);
  Tensor reached = zeros(shape, {DType::i64, w.device()});
  for (auto step = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(w.size(-1))); step > 0; step /= 2) {
    const Tensor further = minimum(reached + step, w.size(-1));
    reached = where(gather(totals, -1, further - 1) <= draws, further, reached);
  }
  return minimum(reached, w.size(-1) - 1);
}

Tensor dropout(const Tensor& x, double p, bool training) {
  check_probability("dropout", p);
  return training && p > 0 ? drop(x, p, x.spec().packed()) : x;
}

Tensor dropout2d(const Tensor& x, double p, bool training) {
  check_probability("dropout2d", p);
  check(x.dim() >= 2, "dropout2d: the input has shape {}, but must be [N, C, ...]", x.shape());
  Shape channels = Shape::filled(x.shape().size(), 1);
  std::copy_n(x.shape().begin(), 2, channels.begin());
  return training && p > 0 ? drop(x, p, TensorSpec::contiguous(channels, x.dtype(), x.device())) : x;
}

}  // namespace wick
