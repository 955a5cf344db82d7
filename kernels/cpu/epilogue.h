#pragma once

#include <wick/kernel.h>

#include <vector>

#include "microkernels.h"
#include "staging.h"

namespace wick::cpu {

/// Where a product's bias stands among its inputs, after the activations and the weights.
inline constexpr std::size_t kBiasInput = 2;

/// Whether there is a loop over real numbers for each step.
bool has_real_formulas(std::span<const EpilogueStep> steps);

/// Whether a request's epilogue can be applied to an output seen as a matrix with the columns `column_dim`.
bool can_apply_epilogue(const KernelRequest& request, std::size_t column_dim);

/// Asks for the output, the bias and the epilogue's operands in forms that `Epilogue` takes.
void stage_for_epilogue(const KernelRequest& request, std::size_t column_dim, Staging& staging);

/// A product's bias and epilogue. The leading steps that fit a `Finish` happen in registers; any others run on each
/// block of results while it is in the cache, with the same loops as the eager ops.
template <class T>
class Epilogue {
 public:
  /// Does nothing.
  Epilogue() = default;

  /// For a request staged by `stage_for_epilogue`.
  Epilogue(const KernelRequest& request, std::size_t column_dim);

  /// For the block that starts at this row and column of the output.
  Finish<T> finish_at(Kernel::Inputs inputs, std::int64_t row, std::int64_t column) const;

  bool has_remaining() const { return !remaining_.empty(); }

  /// Leaves the last remaining step to the caller, if it is this op of one operand.
  bool give_up_last(std::string_view op) {
    const bool matches = has_remaining() && remaining_.back().op == op;
    if (matches) remaining_.pop_back();
    return matches;
  }

  /// Applies the steps that the `Finish` left to `block`, which starts at this row and column.
  void apply_remaining(Kernel::Inputs inputs, std::int64_t row, std::int64_t column, const OutputBlock<T>& block) const;

  /// Calls `visit(data, element bytes, pitch)` for each operand that has a value for each result.
  template <class Visit>
  void for_each_matrix(Kernel::Inputs inputs, const Visit& visit) const {
    for (const Operand& matrix : matrices_)
      visit(inputs[matrix.input], matrix.is_narrow ? sizeof(BFloat16) : sizeof(T), matrix.pitch);
  }

  /// The residual is read just before the same element is written.
  bool can_overwrite(std::size_t input) const { return static_cast<int>(input) == residual_.input; }

 private:
  static constexpr int kNone = -2;

  struct Operand {
    int input = kNone;  ///< or `EpilogueStep::kResult`
    std::int64_t pitch = 0;
    std::int64_t step = 0;
    bool is_narrow = false;  ///< holds bf16

    bool is_per_column() const { return input >= 0 && pitch == 0 && step == 1; }
    template <class Element = T>
    const Element* at(Kernel::Inputs inputs, std::int64_t row, std::int64_t column) const {
      if (is_narrow != std::is_same_v<Element, BFloat16>) return nullptr;
      return input < 0 ? nullptr : static_cast<const Element*>(inputs[input]) + row * pitch + column * step;
    }
  };

  using Operands = FixedVector<Operand, formulas::kMaxArity>;

  struct Step {
    std::string_view op;
    PointwiseLoop<T> loop;
    Operands operands;
    bool widens = false;
  };

  void apply(const Step& step, Kernel::Inputs inputs, std::int64_t row, std::int64_t column,
             const OutputBlock<T>& block) const;

  /// Takes a step into the `Finish`, if it fits there after those already taken. Not all loops have a SiLU.
  bool absorb(std::string_view op, Operands operands, bool has_silu);

  Operand bias_;
  Operand scale_;
  Operand shift_;
  Operand residual_;
  bool silu_ = false;
  bool adds_after_silu_ = false;
  bool relu_ = false;
  bool caps_at_six_ = false;
  std::vector<Step> remaining_;
  std::vector<Operand> matrices_;
  CopyLoop widen_ = nullptr;
};

}  // namespace wick::cpu
