#include <wick/kernels/draws.h>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"

namespace wick::cpu {
namespace {

/// Fills a contiguous tensor from the reserved stretch of the stream.
template <class Draw>
class RandomKernel final : public Kernel {
 public:
  RandomKernel(const RandomAttributes& attributes, const Draw& draw)
      : generator_(*attributes.generator), count_(attributes.spec.numel()), draw_(draw) {}

  void run(const KernelContext& context, Inputs /*inputs*/, Outputs outputs) const override {
    using T = typename Draw::Value;
    using draws::kBlockWords;
    constexpr std::int64_t words_each = draws::kWordsEach<Draw>;
    constexpr std::int64_t task_words = 4096;
    constexpr std::int64_t task_size = task_words / words_each;
    const Generator::Position start = generator_.reserve(ceil_div(count_ * words_each, kBlockWords));
    parallel_for(context.threads, ceil_div(count_, task_size), [&](std::int64_t task, int /*worker*/) {
      const std::int64_t count = std::min(task_size, count_ - task * task_size);
      std::uint32_t words[task_words];
      T values[task_size];
      loops_.philox(start.seed, start.block + task * task_words / kBlockWords,
                    ceil_div(count * words_each, kBlockWords), words);
      const std::int64_t drawn = round_up(count, kBlockWords / words_each);
      if constexpr (std::is_same_v<T, float>) {
        std::fill(values + drawn, values + round_up(drawn, 32), 0);
        draw_.fill(words, drawn, values, loops_.to_normal);
      } else {
        draw_(words, drawn, values);
      }
      std::copy_n(values, count, static_cast<T*>(outputs[0]) + task * task_size);
    });
  }

 private:
  const Variant& loops_ = current_variant();
  Generator& generator_;
  std::int64_t count_;
  Draw draw_;
};

std::unique_ptr<Kernel> prepare_random(const KernelRequest& request) {
  return draws::visit(request, [&]<class Draw>(const Draw& draw) {
    Staging staging(request);
    staging.outputs[0] =
        TensorSpec::contiguous(request.outputs[0].shape(), dtype_of<typename Draw::Value>(), Device::cpu());
    return prepare_staged(request, staging, [&](const KernelRequest& /*staged*/) {
      return std::make_unique<RandomKernel<Draw>>(request.attributes_as<RandomAttributes>(), draw);
    });
  });
}

}  // namespace

void add_random_kernels(Backend& backend) {
  for (const char* name : draws::kOps) backend.set_kernel(name, {prepare_random});
}

}  // namespace wick::cpu
