#include <wick/ops/reduction.h>
#include <wick/parallel.h>

#include <algorithm>

#include "kernels.h"
#include "loops.h"
#include "staging.h"
#include "workspace.h"

namespace wick::cpu {
namespace {

constexpr std::int64_t kTaskElements = 16384;

/// A contiguous [outer, length, inner] whose middle is reduced. Every reduction is brought to this form.
struct Axes {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
};

/// Reduces in passes, each of which cuts the length into chunks and leaves a result per chunk. That bounds the growth
/// of rounding error and lets threads share one long reduction, in an order that depends on the shape alone.
template <class T>
class ReductionKernel final : public Kernel {
 public:
  ReductionKernel(const Axes& axes, Reduction kind)
      : each_row_(element_loops<T>().reduce_each_row[static_cast<int>(kind)]),
        each_column_(element_loops<T>().reduce_each_column[static_cast<int>(kind)]),
        axes_(axes),
        chunk_(axes.inner == 1 ? 4096 : 64) {
    const std::int64_t chunks = chunks_of(axes.length);
    if (chunks == 1) return;
    partials_[0] = workspace_.add<T>(axes.outer * chunks * axes.inner);
    partials_[1] = workspace_.add<T>(axes.outer * chunks_of(chunks) * axes.inner);
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const T* from = static_cast<const T*>(inputs[0]);
    std::int64_t length = axes_.length;
    for (int pass = 0; chunks_of(length) > 1; ++pass, length = chunks_of(length)) {
      T* const to = partials_[pass % 2].in(context.workspace);
      run_pass(context.threads, from, length, to);
      from = to;
    }
    run_pass(context.threads, from, length, static_cast<T*>(outputs[0]));
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }

 private:
  std::int64_t chunks_of(std::int64_t length) const { return std::max<std::int64_t>(ceil_div(length, chunk_), 1); }

  void run_pass(int threads, const T* from, std::int64_t length, T* to) const {
    const std::int64_t inner = axes_.inner;
    const std::int64_t chunks = chunks_of(length);
    const std::int64_t span = std::clamp<std::int64_t>(length, 1, chunk_);
    const std::int64_t width = std::min(inner, round_up(kTaskElements / span, 64));
    const std::int64_t height = std::min(axes_.outer, ceil_div(kTaskElements, span * width));
    const std::int64_t strips = ceil_div(inner, width);
    const std::int64_t tasks = ceil_div(axes_.outer, height) * chunks * strips;
    const bool is_small = axes_.outer * length * inner < 2 * kTaskElements;
    parallel_for(is_small ? 1 : threads, tasks, [&](std::int64_t task, int /*worker*/) {
      const std::int64_t column = task % strips * width;
      const std::int64_t chunk = task / strips % chunks;
      const std::int64_t first = task / strips / chunks * height;
      const std::int64_t rows = std::min(height, axes_.outer - first);
      const std::int64_t count = std::min(chunk_, length - chunk * chunk_);
      const auto source = [&](std::int64_t row) { return from + (row * length + chunk * chunk_) * inner + column; };
      const auto target = [&](std::int64_t row) { return to + (row * chunks + chunk) * inner + column; };
      if (inner == 1) return each_row_({source(first), length, rows, count, target(first), chunks});
      for (std::int64_t row = first; row < first + rows; ++row) {
        each_column_({source(row), inner, count, std::min(width, inner - column), target(row)});
      }
    });
  }

  void (*each_row_)(const ReductionBlock<T>&);
  void (*each_column_)(const ReductionBlock<T>&);
  Axes axes_;
  std::int64_t chunk_;
  WorkspaceLayout workspace_;
  Scratch<T> partials_[2];
};

template <class T>
class ArgmaxKernel final : public Kernel {
 public:
  explicit ArgmaxKernel(const Axes& axes) : axes_(axes) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const std::int64_t results = axes_.outer * axes_.inner;
    const std::int64_t per_task = ceil_div(kTaskElements, axes_.length);
    parallel_for(context.threads, ceil_div(results, per_task), [&](std::int64_t task, int /*worker*/) {
      for (std::int64_t i = task * per_task; i < std::min(results, (task + 1) * per_task); ++i) {
        const std::int64_t first = i / axes_.inner * axes_.length * axes_.inner + i % axes_.inner;
        static_cast<std::int64_t*>(outputs[0])[i] = argmax(static_cast<const T*>(inputs[0]) + first);
      }
    });
  }

 private:
  std::int64_t argmax(const T* values) const {
    std::int64_t best = 0;
    T largest = values[0];
    for (std::int64_t i = 0; i < axes_.length; ++i) {
      const T value = values[i * axes_.inner];
      if (value <= largest) continue;
      if (!(value > largest)) return i;  // NaN
      best = i;
      largest = value;
    }
    return best;
  }

  Axes axes_;
};

/// The input's order in memory, with the reduced dimensions gathered at the innermost of them.
Shape order_for(const TensorSpec& input, const ReductionAttributes& reduction, Axes& axes) {
  Shape outer;
  Shape reduced;
  Shape inner;
  for (const std::int64_t d : input.dim_order()) {
    if (!reduction.reduces(d) || input.shape[d] == 1) {
      inner.push_back(d);
      continue;
    }
    for (const std::int64_t kept : std::exchange(inner, {})) outer.push_back(kept);
    reduced.push_back(d);
  }
  Shape order;
  for (const auto& [dims, size] : {std::pair(&outer, &axes.outer), {&reduced, &axes.length}, {&inner, &axes.inner}}) {
    for (const std::int64_t d : *dims) {
      order.push_back(d);
      *size *= input.shape[d];
    }
  }
  return order;
}

/// `kind` is empty for argmax.
std::unique_ptr<Kernel> prepare_reduction(const KernelRequest& request, std::optional<Reduction> kind) {
  const TensorSpec& input = request.inputs[0].spec();
  const DType dtype = compute_dtype(input.dtype);
  Axes axes;
  const Shape order = order_for(input, request.attributes_as<ReductionAttributes>(), axes);
  Staging staging(request);
  staging.inputs[0] = TensorSpec::ordered(input.shape, order, dtype, input.device);
  staging.output = TensorSpec::ordered(request.outputs[0].shape(), order, kind ? dtype : DType::i64, input.device);
  return prepare_staged(request, staging, [&](const KernelRequest& /*staged*/) {
    return kind ? make_kernel<ReductionKernel>(dtype, axes, *kind) : make_kernel<ArgmaxKernel>(dtype, axes);
  });
}

}  // namespace

void add_reduction_kernels(Backend& backend) {
  backend.set_kernel("sum", {[](const KernelRequest& request) { return prepare_reduction(request, Reduction::sum); }});
  backend.set_kernel("amax", {[](const KernelRequest& request) { return prepare_reduction(request, Reduction::max); }});
  backend.set_kernel("amin", {[](const KernelRequest& request) { return prepare_reduction(request, Reduction::min); }});
  backend.set_kernel("argmax", {[](const KernelRequest& request) { return prepare_reduction(request, std::nullopt); }});
}

}  // namespace wick::cpu
