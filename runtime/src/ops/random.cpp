#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/ops/random.h>

namespace wick {
namespace {

OutputSpecs infer_random(const OpCall& call) {
  const TensorSpec& spec = call.attributes_as<RandomAttributes>().spec;
  check(is_floating_point(spec.dtype), "{}: needs a floating dtype, not {}", call.op.name, spec.dtype);
  return {spec};
}

constinit const Op kUniform{.name = "uniform", .infer = infer_random, .random = true};
constinit const Op kNormal{.name = "normal", .infer = infer_random, .random = true};

}  // namespace

Generator& default_generator() {
  static Generator generator;
  return generator;
}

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

Tensor rand(const Shape& shape, const TensorOptions& options) { return uniform_(empty(shape, options)); }
Tensor randn(const Shape& shape, const TensorOptions& options) { return normal_(empty(shape, options)); }

}  // namespace wick
