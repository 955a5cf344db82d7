#include <wick/ops/activation.h>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"

namespace wick::cpu {
namespace {

/// Along the middle of `Axes`, which saves turning the tensors. A task takes a strip of columns through the formulas'
/// own loops, a few rows at a time.
template <class T>
class ColumnSoftmaxKernel final : public Kernel {
 public:
  ColumnSoftmaxKernel(const KernelRequest& request, const Axes& axes)
      : axes_(axes), logarithm_(request.attributes_as<SoftmaxAttributes>().logarithm) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const std::int64_t width = round_up(even_part(axes_.inner, kStrip), 16);
    const std::int64_t strips = ceil_div(axes_.inner, width);
    for_each_run(context.threads, axes_.outer * strips, 4 * axes_.length * width,
                 [&](std::int64_t first, std::int64_t count, int /*worker*/) {
                   for (std::int64_t strip = first; strip < first + count; ++strip) {
                     const std::int64_t column = strip % strips * width;
                     const std::int64_t start = strip / strips * axes_.length * axes_.inner + column;
                     const auto part = [&](const void* data) { return static_cast<const T*>(data) + start; };
                     const OutputBlock<T> out{static_cast<T*>(outputs[0]) + start, axes_.inner, axes_.length,
                                              std::min(width, axes_.inner - column)};
                     inputs.size() == 1 ? forward(part(inputs[0]), out)
                                        : backward(part(inputs[0]), part(inputs[1]), out);
                   }
                 });
  }

 private:
  static constexpr std::int64_t kStrip = 512;
  static constexpr std::int64_t kRows = 8;

  template <class Formula>
  void apply(std::initializer_list<InputBlock<T>> operands, const OutputBlock<T>& out) const {
    constexpr int position = formulas::position_of(Formula::name);
    loops_.pointwise[position](operands.begin(), out);
  }

  /// Folds each column of the blocks that `rows(offset, block)` gives, which may use `block` as its memory.
  template <class Rows>
  void fold(Reduction kind, const OutputBlock<T>& shape, T* totals, const Rows& rows) const {
    alignas(kAlignment) T scratch[kRows * kStrip];
    alignas(kAlignment) T more[kStrip];
    for (std::int64_t row = 0; row < shape.rows; row += kRows) {
      const OutputBlock<T> block{scratch, shape.columns, std::min(kRows, shape.rows - row), shape.columns};
      const InputBlock<T> terms = rows(row * shape.pitch, block);
      loops_.reduce_each_column[static_cast<int>(kind)](
          {terms.data, terms.pitch, block.rows, block.columns, row == 0 ? totals : more});
      if (row == 0) continue;
      const OutputBlock<T> out{totals, 0, 1, shape.columns};
      kind == Reduction::max ? apply<formulas::Maximum>({{totals}, {more}}, out)
                             : apply<formulas::Add>({{totals}, {more}}, out);
    }
  }

  void forward(const T* x, const OutputBlock<T>& out) const {
    const std::int64_t pitch = out.pitch;
    alignas(kAlignment) T peaks[kStrip];
    alignas(kAlignment) T totals[kStrip];
    fold(Reduction::max, out, peaks, [&](std::int64_t at, const OutputBlock<T>& /*block*/) {
      return InputBlock<T>{x + at, pitch};
    });
    fold(Reduction::sum, out, totals, [&](std::int64_t at, const OutputBlock<T>& block) {
      const OutputBlock<T> own{out.data + at, pitch, block.rows, block.columns};
      const OutputBlock<T>& shifted = logarithm_ ? own : block;
      const OutputBlock<T>& weights = logarithm_ ? block : own;
      apply<formulas::Sub>({{x + at, pitch}, {peaks}}, shifted);
      apply<formulas::Exp>({{shifted.data, shifted.pitch}}, weights);
      return InputBlock<T>{weights.data, weights.pitch};
    });
    if (!logarithm_) return apply<formulas::Div>({{out.data, pitch}, {totals}}, out);
    apply<formulas::Log>({{totals}}, {totals, 0, 1, out.columns});
    apply<formulas::Sub>({{out.data, pitch}, {totals}}, out);
  }

  void backward(const T* grads, const T* y, const OutputBlock<T>& out) const {
    const std::int64_t pitch = out.pitch;
    alignas(kAlignment) T totals[kStrip];
    fold(Reduction::sum, out, totals, [&](std::int64_t at, const OutputBlock<T>& block) {
      if (logarithm_) return InputBlock<T>{grads + at, pitch};
      apply<formulas::Mul>({{grads + at, pitch}, {y + at, pitch}}, block);
      return InputBlock<T>{block.data, block.pitch};
    });
    for (std::int64_t at = 0; at < out.rows * pitch; at += pitch) {
      const OutputBlock<T> row{out.data + at, 0, 1, out.columns};
      if (logarithm_) {
        apply<formulas::Exp>({{y + at}}, row);
        apply<formulas::Subcmul>({{grads + at}, {row.data}, {totals}}, row);
      } else {
        apply<formulas::Sub>({{grads + at}, {totals}}, row);
        apply<formulas::Mul>({{y + at}, {row.data}}, row);
      }
    }
  }

  const ElementLoops<T>& loops_ = element_loops<T>();
  Axes axes_;
  bool logarithm_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_column_softmax(const KernelRequest& request) {
  constexpr std::int64_t fewest_columns = 64;
  constexpr std::int64_t most_rows = 4096;  // a sum's rounding grows with them
  const auto& softmax = request.attributes_as<SoftmaxAttributes>();
  const TensorSpec& output = request.outputs[0].spec();
  const Axes axes(output, 1U << softmax.dim);
  if (axes.inner < fewest_columns || axes.length > most_rows || softmax.allows_masked_rows) return nullptr;
  Staging staging(request);
  staging.outputs[0] = axes.form(output.shape, compute_dtype(output.dtype));
  std::fill(staging.inputs.begin(), staging.inputs.end(), staging.outputs[0]);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    return make_floating_kernel<ColumnSoftmaxKernel>(output.dtype, staged, axes);
  });
}

}  // namespace wick::cpu
