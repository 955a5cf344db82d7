#include <wick/ops/random.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"

namespace wick::cpu {
namespace {

constexpr std::int64_t kBlockWords = 4;

/// Fills a contiguous tensor. Each element takes the next one or two words of the reserved stretch of the stream.
template <class T>
class RandomKernel final : public Kernel {
 public:
  /// Fills `count` values, rounded up to an even number, from their words.
  using Convert = std::function<void(const std::uint32_t* words, std::int64_t count, T* values)>;

  RandomKernel(const RandomAttributes& attributes, Convert convert)
      : generator_(*attributes.generator), count_(attributes.spec.numel()), convert_(std::move(convert)) {}

  void run(const KernelContext& context, Inputs /*inputs*/, Outputs outputs) const override {
    constexpr std::int64_t words_each = sizeof(T) == 8 ? 2 : 1;
    constexpr std::int64_t task_words = 4096;
    constexpr std::int64_t task_size = task_words / words_each;
    const Generator::Position start = generator_.reserve(ceil_div(count_ * words_each, kBlockWords));
    parallel_for(context.threads, ceil_div(count_, task_size), [&](std::int64_t task, int /*worker*/) {
      const std::int64_t count = std::min(task_size, count_ - task * task_size);
      std::uint32_t words[task_words];
      T values[task_size];
      philox_(start.seed, start.block + task * task_words / kBlockWords, ceil_div(count * words_each, kBlockWords),
              words);
      convert_(words, round_up(count, 2), values);
      std::copy_n(values, count, static_cast<T*>(outputs[0]) + task * task_size);
    });
  }

 private:
  decltype(Variant::philox) philox_ = current_variant().philox;
  Generator& generator_;
  std::int64_t count_;
  Convert convert_;
};

template <class T>
std::unique_ptr<Kernel> prepare_random(const KernelRequest& request, typename RandomKernel<T>::Convert convert) {
  Staging staging(request);
  staging.outputs[0] = TensorSpec::contiguous(request.outputs[0].shape(), dtype_of<T>(), Device::cpu());
  return prepare_staged(request, staging, [&](const KernelRequest& /*staged*/) {
    return std::make_unique<RandomKernel<T>>(request.attributes_as<RandomAttributes>(), convert);
  });
}

std::uint64_t long_word(const std::uint32_t* words, std::int64_t i) {
  return std::uint64_t{words[2 * i]} << 32 | words[2 * i + 1];
}

/// Bits of a dtype's significand. A uniform draw has no more, or rounding could carry it up to 1.
int precision_of(DType dtype) {
  return dtype == DType::f64 ? 53 : dtype == DType::f32 ? 24 : dtype == DType::f16 ? 11 : 8;
}

template <class T>
std::unique_ptr<Kernel> prepare_real(const KernelRequest& request, bool normal) {
  const auto& attributes = request.attributes_as<RandomAttributes>();
  const int bits = normal ? std::numeric_limits<T>::digits : precision_of(attributes.spec.dtype);
  const T unit = std::ldexp(T{1}, -bits);
  const auto offset = static_cast<T>(attributes.offset);
  const auto scale = static_cast<T>(attributes.scale);
  return prepare_random<T>(request, [=](const std::uint32_t* words, std::int64_t count, T* values) {
    const auto uniform = [&](std::int64_t i) {
      const std::uint64_t word = sizeof(T) == 4 ? std::uint64_t{words[i]} << 32 : long_word(words, i);
      return static_cast<T>(static_cast<std::int64_t>(word >> (64 - bits))) * unit;
    };
    for (std::int64_t i = 0; !normal && i < count; ++i) values[i] = offset + scale * uniform(i);
    for (std::int64_t i = 0; normal && i < count; i += 2) {  // Box-Muller
      const T radius = std::sqrt(-2 * std::log(1 - uniform(i)));
      const T angle = 2 * std::numbers::pi_v<T> * uniform(i + 1);
      values[i] = offset + scale * (radius * std::cos(angle));
      values[i + 1] = offset + scale * (radius * std::sin(angle));
    }
  });
}

template <bool Normal>
std::unique_ptr<Kernel> prepare_reals(const KernelRequest& request) {
  return request.outputs[0].dtype() == DType::f64 ? prepare_real<double>(request, Normal)
                                                  : prepare_real<float>(request, Normal);
}

std::unique_ptr<Kernel> prepare_bernoulli(const KernelRequest& request) {
  const auto limit =
      static_cast<std::uint64_t>(std::llround(std::ldexp(request.attributes_as<RandomAttributes>().offset, 32)));
  return prepare_random<bool>(request, [limit](const std::uint32_t* words, std::int64_t count, bool* values) {
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < count; ++i) values[i] = words[i] < limit;
  });
}

std::unique_ptr<Kernel> prepare_randint(const KernelRequest& request) {
  const auto& attributes = request.attributes_as<RandomAttributes>();
  const auto low = static_cast<std::uint64_t>(attributes.low);
  const __uint128_t range = static_cast<std::uint64_t>(attributes.high) - low;
  return prepare_random<std::int64_t>(
      request, [=](const std::uint32_t* words, std::int64_t count, std::int64_t* values) {
        for (std::int64_t i = 0; i < count; ++i)
          values[i] = static_cast<std::int64_t>(low + (long_word(words, i) * range >> 64));
      });
}

}  // namespace

void add_random_kernels(Backend& backend) {
  backend.set_kernel("uniform", {prepare_reals<false>});
  backend.set_kernel("normal", {prepare_reals<true>});
  backend.set_kernel("bernoulli", {prepare_bernoulli});
  backend.set_kernel("randint", {prepare_randint});
}

}  // namespace wick::cpu
