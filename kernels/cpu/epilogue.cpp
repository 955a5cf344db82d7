#include "epilogue.h"

#include <wick/allocator.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "loops.h"
#include "matrix_view.h"

namespace wick::cpu {
namespace {

/// Values of a bf16 operand that are widened at once.
constexpr std::int64_t kWidenedValues = 2048;

/// The form in which an epilogue can read `operand`: as it is, or else converted and packed.
std::optional<TensorSpec> operand_form(const TensorSpec& operand, const TensorSpec& output, std::size_t column_dim) {
  const DType dtype = compute_dtype(output.dtype);
  const auto is_readable = [&](const TensorSpec& form) {
    const std::optional<MatrixView> view = as_matrix(form, output.shape, column_dim);
    return form.dtype == dtype && view && view->step <= 1;
  };
  if (is_readable(operand)) return operand;
  const std::optional<MatrixView> view = as_matrix(operand, output.shape, column_dim);
  if (operand.dtype == DType::bf16 && dtype == DType::f32 && view && view->step == 1 && view->pitch != 0 &&
      output.shape[column_dim] <= kWidenedValues)
    return operand;
  const TensorSpec packed = operand.shape.size() == output.shape.size()
                                ? dense_matrix(operand.shape, column_dim, dtype)
                                : TensorSpec::contiguous(operand.shape, dtype, operand.device);
  return is_readable(packed) ? std::optional(packed) : std::nullopt;
}

}  // namespace

bool has_real_formulas(std::span<const EpilogueStep> steps) {
  return std::all_of(steps.begin(), steps.end(), [](const EpilogueStep& step) {
    const int formula = formulas::position_of(step.op->name);
    return formula < formulas::kCount && element_loops<float>().pointwise[formula] != nullptr;
  });
}

bool can_apply_epilogue(const KernelRequest& request, std::size_t column_dim) {
  const auto is_readable = [&](const Tensor& operand) {
    return operand_form(operand.spec(), request.outputs[0].spec(), column_dim).has_value();
  };
  return has_real_formulas(request.epilogue) &&
         std::all_of(request.inputs.begin() + kBiasInput + 1, request.inputs.end(), is_readable);
}

void stage_for_epilogue(const KernelRequest& request, std::size_t column_dim, Staging& staging) {
  const TensorSpec& output = request.outputs[0].spec();
  const DType dtype = compute_dtype(output.dtype);
  if (!has_contiguous_rows(output, column_dim, output.dtype))
    staging.outputs[0] = dense_matrix(output.shape, column_dim, output.dtype);
  for (std::size_t i = kBiasInput; i < request.inputs.size(); ++i) {
    const Tensor& operand = request.inputs[i];
    if (!operand.defined()) continue;
    staging.inputs[i] =
        i == kBiasInput ? dense_matrix(operand.shape(), 0, dtype) : operand_form(operand.spec(), output, column_dim);
  }
}

template <class T>
Epilogue<T>::Epilogue(const KernelRequest& request, std::size_t column_dim)
    : widen_(copy_loop(DType::bf16, dtype_of<T>())) {
  const bool has_silu =
      std::is_same_v<T, float> && (pair_loops() == nullptr || request.inputs[0].dtype() != DType::bf16);
  if (request.inputs.size() > kBiasInput && request.inputs[kBiasInput].defined()) bias_ = {kBiasInput, 0, 1};
  for (const EpilogueStep& step : request.epilogue) {
    Operands operands;
    for (const int input : step.operands) {
      const MatrixView view =
          input == EpilogueStep::kResult
              ? MatrixView{}
              : as_matrix(request.inputs[input].spec(), request.outputs[0].shape(), column_dim).value();
      const bool is_narrow = input != EpilogueStep::kResult && request.inputs[input].dtype() == DType::bf16;
      operands.push_back({input, view.pitch, view.step, is_narrow});
      if (view.pitch != 0 && view.step == 1) matrices_.push_back(operands.back());
    }
    if (!remaining_.empty() || !absorb(step.op->name, operands, has_silu)) {
      remaining_.push_back({step.op->name, element_loops<T>().pointwise[formulas::position_of(step.op->name)], operands,
                            std::any_of(operands.begin(), operands.end(), std::mem_fn(&Operand::is_narrow))});
    }
  }
}

template <class T>
bool Epilogue<T>::absorb(std::string_view op, Operands operands, bool has_silu) {
  if (op == "relu6") caps_at_six_ = true;
  if (op == "relu" || op == "relu6") return relu_ = true;
  if (op == "silu" && has_silu && !relu_ && !silu_) return silu_ = true;
  if (relu_ || residual_.input != kNone || operands.size() < 2) return false;
  // The last two operands of add, mul and addcmul commute; put the result first of them.
  Operand& result = operands[operands.size() - 2];
  Operand& other = operands.back();
  if (other.input == EpilogueStep::kResult) std::swap(result, other);
  if (result.input != EpilogueStep::kResult) return false;

  const bool can_shift = shift_.input == kNone && !silu_;
  const bool can_scale = can_shift && scale_.input == kNone && other.is_per_column();
  if (op == "addcmul" && can_scale && operands[0].is_per_column()) {
    scale_ = other;
    shift_ = operands[0];
  } else if (op == "mul" && can_scale) {
    scale_ = other;
  } else if (op == "add" && can_shift && other.is_per_column()) {
    shift_ = other;
  } else if (op == "add" && other.step == 1 && !(silu_ && other.is_narrow)) {
    residual_ = other;
    adds_after_silu_ = silu_;
  } else {
    return false;
  }
  return true;
}

template <class T>
Finish<T> Epilogue<T>::finish_at(Kernel::Inputs inputs, std::int64_t row, std::int64_t column) const {
  return {bias_.at(inputs, row, column),
          scale_.at(inputs, row, column),
          shift_.at(inputs, row, column),
          residual_.at(inputs, row, column),
          residual_.template at<BFloat16>(inputs, row, column),
          residual_.pitch,
          silu_,
          adds_after_silu_,
          relu_,
          caps_at_six_};
}

template <class T>
void Epilogue<T>::apply_remaining(Kernel::Inputs inputs, std::int64_t row, std::int64_t column,
                                  const OutputBlock<T>& block) const {
  for (const Step& step : remaining_) {
    const std::int64_t rows = step.widens ? kWidenedValues / block.columns : block.rows;
    for (std::int64_t done = 0; done < block.rows; done += rows)
      apply(step, inputs, row + done, column,
            {block.data + done * block.pitch, block.pitch, std::min(rows, block.rows - done), block.columns});
  }
}

template <class T>
void Epilogue<T>::apply(const Step& step, Kernel::Inputs inputs, std::int64_t row, std::int64_t column,
                        const OutputBlock<T>& block) const {
  alignas(kAlignment) T widened[formulas::kMaxArity][kWidenedValues];
  InputBlock<T> sources[formulas::kMaxArity];
  for (std::size_t i = 0; i < step.operands.size(); ++i) {
    const Operand& operand = step.operands[i];
    if (operand.input == EpilogueStep::kResult) {
      sources[i] = {block.data, block.pitch};
    } else if (operand.is_narrow) {
      widen_({operand.template at<BFloat16>(inputs, row, column), operand.pitch, 1, widened[i], block.columns, 1,
              block.rows, block.columns});
      sources[i] = {widened[i], block.columns};
    } else {
      sources[i] = {operand.at(inputs, row, column), operand.pitch, operand.step == 0};
    }
  }
  const bool is_one_run = step.operands.size() == 1 && block.pitch == block.columns;
  step.loop(sources, is_one_run ? OutputBlock<T>{block.data, 0, 1, block.rows * block.columns} : block);
}

template class Epilogue<float>;
template class Epilogue<double>;

}  // namespace wick::cpu
