#include <utility>
#include <vector>

#include "epilogue.h"
#include "kernels.h"
#include "loops.h"
#include "strided_loop.h"

namespace wick::cpu {
namespace {

StridedLoop loop_over(const KernelRequest& request) {
  FixedVector<const TensorSpec*, StridedLoop::kMaxOperands> operands{&request.outputs[0].spec()};
  for (const Tensor& input : request.inputs) operands.push_back(&input.spec());
  return StridedLoop(operands);
}

/// Computes in `T`. An operand of another dtype, or with gaps in its rows, passes through a buffer block by block, so
/// a formula is compiled for three types and one layout only.
template <class T>
class PointwiseKernel final : public Kernel {
 public:
  PointwiseKernel(const KernelRequest& request, int formula)
      : PointwiseKernel(request, element_loops<T>().pointwise[formula]) {}

  PointwiseKernel(const KernelRequest& request, PointwiseLoop<T> formula)
      : loop_(loop_over(request)), formula_(formula), arity_(request.inputs.size()) {
    if constexpr (std::is_floating_point_v<T>) {
      for (const EpilogueStep& step : request.epilogue) {
        steps_.push_back({element_loops<T>().pointwise[formulas::position_of(step.op->name)], {}});
        for (const int operand : step.operands) steps_.back().operands.push_back(operand);
      }
    }
    for (std::size_t k = 0; k <= arity_; ++k) {
      const DType dtype = (k == 0 ? request.outputs[0] : request.inputs[k - 1]).dtype();
      element_bytes_[k] = size_of(dtype);
      if (dtype == dtype_of<T>() && loop_.step(k) <= 1) continue;
      buffered_[k] = k == 0 ? copy_loop(dtype_of<T>(), dtype) : copy_loop(dtype, dtype_of<T>());
    }
    if (steps_.empty() && buffered_ == decltype(buffered_){}) loop_.enlarge_blocks();
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    loop_.for_each_block(context.threads, [&](const StridedLoop::Block& block) { compute(block, inputs, outputs[0]); });
  }

  bool can_overwrite(std::size_t /*input*/) const override { return true; }

 private:
  struct Step {
    PointwiseLoop<T> loop;
    FixedVector<int, formulas::kMaxArity> operands;
  };

  bool is_like_previous(std::size_t k) const {
    return buffered_[k] == buffered_[k - 1] && loop_.step(k) == loop_.step(k - 1) &&
           loop_.pitch(k) == loop_.pitch(k - 1);
  }

  void compute(const StridedLoop::Block& block, Inputs inputs, void* output) const {
    alignas(kAlignment) T buffers[StridedLoop::kMaxOperands][StridedLoop::kBlockElements];
    InputBlock<T> operands[formulas::kMaxArity];
    for (std::size_t k = 1; k <= arity_; ++k) {
      const void* data = static_cast<const std::byte*>(inputs[k - 1]) + block.offsets[k] * element_bytes_[k];
      const bool one_per_row = loop_.step(k) == 0;
      operands[k - 1] = {static_cast<const T*>(data), loop_.pitch(k), one_per_row};
      if (buffered_[k] == nullptr) continue;
      // As in `x * x`.
      if (k > 1 && is_like_previous(k) && inputs[k - 1] == inputs[k - 2] && block.offsets[k] == block.offsets[k - 1]) {
        operands[k - 1] = operands[k - 2];
        continue;
      }
      const std::int64_t columns = one_per_row ? 1 : block.columns;
      const bool one_row = loop_.pitch(k) == 0;
      buffered_[k]({data, loop_.pitch(k), loop_.step(k), buffers[k], columns, 1, one_row ? 1 : block.rows, columns});
      operands[k - 1] = {buffers[k], one_row ? 0 : columns, one_per_row};
    }
    void* const results = static_cast<std::byte*>(output) + block.offsets[0] * element_bytes_[0];
    const OutputBlock<T> held{buffers[0], block.columns, block.rows, block.columns};
    const OutputBlock<T> last =
        buffered_[0] != nullptr ? held
                                : OutputBlock<T>{static_cast<T*>(results), loop_.pitch(0), block.rows, block.columns};
    formula_(operands, steps_.empty() ? last : held);
    for (const Step& step : steps_) {
      InputBlock<T> own[formulas::kMaxArity];
      for (std::size_t i = 0; i < step.operands.size(); ++i)
        own[i] = step.operands[i] == EpilogueStep::kResult ? InputBlock<T>{held.data, held.pitch}
                                                           : operands[step.operands[i]];
      step.loop(own, &step == &steps_.back() ? last : held);
    }
    if (buffered_[0] != nullptr)
      buffered_[0]({held.data, held.pitch, 1, results, loop_.pitch(0), loop_.step(0), block.rows, block.columns});
  }

  StridedLoop loop_;
  PointwiseLoop<T> formula_;
  std::vector<Step> steps_;
  std::size_t arity_;  ///< with the operands of the steps
  std::array<std::int64_t, StridedLoop::kMaxOperands> element_bytes_{};
  std::array<CopyLoop, StridedLoop::kMaxOperands> buffered_{};
};

template <class T>
void run_small_as(const SmallCall& call, int formula) {
  InputBlock<T> operands[formulas::kMaxArity];
  for (std::size_t i = 0; i < call.inputs.size(); ++i)
    operands[i] = {static_cast<const T*>(call.inputs[i].data), 0, call.inputs[i].is_scalar};
  element_loops<T>().pointwise[formula](operands, {static_cast<T*>(call.output), 0, 1, call.count});
}

void run_small(const SmallCall& call, int formula) {
  call.dtype == DType::f64 ? run_small_as<double>(call, formula) : run_small_as<float>(call, formula);
}

/// Only where each step would be computed and stored in the same type anyway, so that no result changes.
bool can_chain(const KernelRequest& request) {
  constexpr std::size_t most_steps = 8;
  const DType dtype = request.outputs[0].dtype();
  return (dtype == DType::f32 || dtype == DType::f64) && request.epilogue.size() <= most_steps &&
         request.inputs.size() < StridedLoop::kMaxOperands && has_real_formulas(request.epilogue) &&
         std::all_of(request.inputs.begin(), request.inputs.end(),
                     [&](const Tensor& input) { return input.dtype() == dtype; });
}

template <int Index>
KernelEntry entry_for() {
  using Formula = formulas::At<Index>;
  KernelEntry entry{[](const KernelRequest& request) { return prepare_formula(request, Index); }, can_chain};
  if (Formula::covers_reals && !Formula::gives_bool)
    entry.run_small = [](const SmallCall& call) { run_small(call, Index); };
  return entry;
}

}  // namespace

std::unique_ptr<Kernel> prepare_formula(const KernelRequest& request, int formula) {
  // The output may be narrower than the operands, in place or for a comparison; it is still computed in their dtype.
  const DType dtype = promote_types(request.outputs[0].dtype(), result_type(request.inputs));
  const PointwiseLoop<bool> logical = current_variant().logical.of[formula];
  if (dtype == DType::boolean && logical != nullptr) return std::make_unique<PointwiseKernel<bool>>(request, logical);
  return make_kernel<PointwiseKernel>(dtype, request, formula);
}

void add_pointwise_kernels(Backend& backend) {
  [&]<int... I>(std::integer_sequence<int, I...>) { (backend.set_kernel(formulas::At<I>::name, entry_for<I>()), ...); }
  (std::make_integer_sequence<int, formulas::kCount>{});
}

}  // namespace wick::cpu
