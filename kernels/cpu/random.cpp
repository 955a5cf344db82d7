#include <Random123/philox.h>
#include <wick/internal/arithmetic.h>
#include <wick/ops/random.h>
#include <wick/parallel.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels.h"
#include "loops.h"
#include "staging.h"

namespace wick::cpu {
namespace {

/// Bits of a dtype's significand. A uniform draw has no more, or rounding could carry it up to 1.
int precision_of(DType dtype) {
  return dtype == DType::f64 ? 53 : dtype == DType::f32 ? 24 : dtype == DType::f16 ? 11 : 8;
}

/// Fills a contiguous tensor; element `i` comes from block `i / kPerBlock` of the reserved stretch.
template <class T>
class RandomKernel final : public Kernel {
 public:
  RandomKernel(const RandomAttributes& attributes, bool normal)
      : generator_(*attributes.generator),
        count_(attributes.spec.numel()),
        offset_(static_cast<T>(attributes.offset)),
        scale_(static_cast<T>(attributes.scale)),
        bits_(normal ? std::numeric_limits<T>::digits : precision_of(attributes.spec.dtype)),
        unit_(std::ldexp(T{1}, -bits_)),
        normal_(normal) {}

  void run(const KernelContext& context, Inputs /*inputs*/, Outputs outputs) const override {
    constexpr std::int64_t blocks_per_task = 1024;
    const std::int64_t blocks = ceil_div(count_, kPerBlock);
    const Generator::Position start = generator_.reserve(blocks);
    T* const out = static_cast<T*>(outputs[0]);
    parallel_for(context.threads, ceil_div(blocks, blocks_per_task), [&](std::int64_t task, int /*worker*/) {
      for (std::int64_t block = task * blocks_per_task; block < std::min(blocks, (task + 1) * blocks_per_task);
           ++block) {
        const std::array<T, kPerBlock> values = draw(start.seed, start.block + block);
        for (std::int64_t i = 0; i < kPerBlock && block * kPerBlock + i < count_; ++i) {
          out[block * kPerBlock + i] = offset_ + scale_ * values[i];
        }
      }
    });
  }

 private:
  static constexpr std::int64_t kPerBlock = 16 / sizeof(T);

  std::array<T, kPerBlock> draw(std::uint64_t seed, std::uint64_t block) const {
    const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
    const auto words = r123::Philox4x32{}({{low(block), low(block >> 32), 0, 0}}, {{low(seed), low(seed >> 32)}});
    std::array<T, kPerBlock> values{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::uint64_t bits =
          sizeof(T) == 4 ? std::uint64_t{words[i]} << 32 : std::uint64_t{words[2 * i]} << 32 | words[2 * i + 1];
      values[i] = static_cast<T>(static_cast<std::int64_t>(bits >> (64 - bits_))) * unit_;
    }
    for (std::size_t i = 0; normal_ && i < values.size(); i += 2) {  // Box-Muller
      const T radius = std::sqrt(-2 * std::log(1 - values[i]));
      const T angle = 2 * std::numbers::pi_v<T> * values[i + 1];
      values[i] = radius * std::cos(angle);
      values[i + 1] = radius * std::sin(angle);
    }
    return values;
  }

  Generator& generator_;
  std::int64_t count_;
  T offset_;
  T scale_;
  int bits_;
  T unit_;
  bool normal_;
};

std::unique_ptr<Kernel> prepare_random(const KernelRequest& request, bool normal) {
  const TensorSpec& output = request.outputs[0].spec();
  Staging staging(request);
  staging.output = TensorSpec::contiguous(output.shape, compute_dtype(output.dtype), output.device);
  return prepare_staged(request, staging, [&](const KernelRequest& /*staged*/) {
    return make_floating_kernel<RandomKernel>(output.dtype, request.attributes_as<RandomAttributes>(), normal);
  });
}

}  // namespace

void add_random_kernels(Backend& backend) {
  backend.set_kernel("uniform", {[](const KernelRequest& request) { return prepare_random(request, false); }});
  backend.set_kernel("normal", {[](const KernelRequest& request) { return prepare_random(request, true); }});
}

}  // namespace wick::cpu
