#include <wick/ops/reduction.h>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"
#include "workspace.h"

namespace wick::cpu {
namespace {

/// Reduces in passes, each of which cuts the length into chunks and leaves a result per chunk. That bounds the growth
/// of rounding error and lets threads share one long reduction, in an order that depends on the shape alone.
/// An input of another dtype is widened a tile at a time.
template <class T>
class ReductionKernel final : public Kernel {
 public:
  ReductionKernel(const KernelRequest& request, const Axes& axes, Reduction kind)
      : each_row_(element_loops<T>().reduce_each_row[static_cast<int>(kind)]),
        each_column_(element_loops<T>().reduce_each_column[static_cast<int>(kind)]),
        axes_(axes),
        element_bytes_(size_of(request.inputs[0].dtype())) {
    const Tiling first = tiling(axes.length);
    if (request.inputs[0].dtype() != dtype_of<T>()) {
      widen_ = copy_loop(request.inputs[0].dtype(), dtype_of<T>());
      widened_ = workspace_.add<T>(first.height * first.span * first.width, request.threads);
    }
    const std::int64_t chunks = first.chunks;
    if (chunks == 1) return;
    partials_[0] = workspace_.add<T>(axes.lines() * chunks);
    partials_[1] = workspace_.add<T>(axes.lines() * tiling(chunks).chunks);
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const void* from = inputs[0];
    Tiling pass = tiling(axes_.length);
    for (int turn = 0;; ++turn, pass = tiling(pass.chunks)) {
      T* const to = pass.chunks > 1 ? partials_[turn % 2].in(context.workspace) : static_cast<T*>(outputs[0]);
      run_pass(context, pass, turn == 0 && widen_ != nullptr, from, to);
      if (pass.chunks == 1) return;
      from = to;
    }
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }

 private:
  /// A row is summed in four chains of vectors, so each partial sum has about as many terms either way.
  Tiling tiling(std::int64_t length) const { return {axes_, length, axes_.inner == 1 ? 4 * lanes_ * 64 : 64}; }

  void run_pass(const KernelContext& context, const Tiling& pass, bool widens, const void* from, T* to) const {
    pass.for_each(context.threads, [&](const Tile& tile, int worker) {
      ReductionBlock<T> block = pass.read(tile, from, widens ? element_bytes_ : std::int64_t{sizeof(T)},
                                          widens ? widen_ : nullptr, widened_.in(context.workspace, worker));
      block.out = to + pass.target(tile);
      block.out_step = pass.chunks;
      (pass.inner == 1 ? each_row_ : each_column_)(block);
    });
  }

  void (*each_row_)(const ReductionBlock<T>&);
  void (*each_column_)(const ReductionBlock<T>&);
  Axes axes_;
  std::int64_t element_bytes_;
  CopyLoop widen_ = nullptr;
  std::int64_t lanes_ = window_loops<float>().lanes;
  WorkspaceLayout workspace_;
  Scratch<T> widened_;
  Scratch<T> partials_[2];
};

template <class T>
class ArgExtremumKernel final : public Kernel {
 public:
  ArgExtremumKernel(const Axes& axes, Reduction kind) : axes_(axes), largest_(kind == Reduction::max) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    for_each_run(context.threads, axes_.lines(), axes_.length,
                 [&](std::int64_t first, std::int64_t count, int /*worker*/) {
                   for (std::int64_t line = first; line < first + count; ++line) {
                     const T* const values = static_cast<const T*>(inputs[0]) + axes_.line_start(line, axes_.length);
                     static_cast<std::int64_t*>(outputs[0])[line] =
                         largest_ ? find(values, std::less_equal<T>()) : find(values, std::greater_equal<T>());
                   }
                 });
  }

 private:
  template <class Compare>
  std::int64_t find(const T* values, Compare is_no_better) const {
    std::int64_t best = 0;
    T record = values[0];
    for (std::int64_t i = 0; i < axes_.length; ++i) {
      const T value = values[i * axes_.inner];
      if (is_no_better(value, record)) continue;
      if (!is_no_better(record, value)) return i;  // NaN
      best = i;
      record = value;
    }
    return best;
  }

  Axes axes_;
  bool largest_;
};

template <class T>
class CumsumKernel final : public Kernel {
 public:
  CumsumKernel(const Axes& axes, bool reversed) : axes_(axes), reversed_(reversed) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const std::int64_t strips = ceil_div(axes_.inner, kStrip);
    const std::int64_t step = reversed_ ? -axes_.inner : axes_.inner;
    for_each_run(context.threads, axes_.outer * strips, axes_.length * std::min(axes_.inner, kStrip),
                 [&](std::int64_t first, std::int64_t count, int /*worker*/) {
                   for (std::int64_t strip = first; strip < first + count; ++strip) {
                     const std::int64_t column = strip % strips * kStrip;
                     const std::int64_t start =
                         (strip / strips * axes_.length + (reversed_ ? axes_.length - 1 : 0)) * axes_.inner + column;
                     scan(static_cast<const T*>(inputs[0]) + start, static_cast<T*>(outputs[0]) + start, step,
                          std::min(kStrip, axes_.inner - column));
                   }
                 });
  }

 private:
  static constexpr std::int64_t kStrip = 32;

  /// Reals add up in f64, and integers wrap around.
  using Total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

  void scan(const T* in, T* out, std::int64_t step, std::int64_t width) const {
    const std::int64_t length = axes_.length;
    if (width == 1) {
      Total total = 0;
      for (std::int64_t i = 0; i < length; ++i)
        out[i * step] = static_cast<T>(total += static_cast<Total>(in[i * step]));
      return;
    }
    std::array<Total, kStrip> totals{};
    for (std::int64_t i = 0; i < length; ++i) {
      for (std::int64_t c = 0; c < width; ++c)
        out[i * step + c] = static_cast<T>(totals[c] += static_cast<Total>(in[i * step + c]));
    }
  }

  Axes axes_;
  bool reversed_;
};

template <Reduction Kind>
std::unique_ptr<Kernel> prepare_reduction(const KernelRequest& request) {
  const DType own = request.inputs[0].dtype();
  const Axes axes(request.inputs[0].spec(), request.attributes_as<ReductionAttributes>().dims);
  return prepare_along(request, axes, own, compute_dtype(own),
                       [&] { return make_kernel<ReductionKernel>(own, request, axes, Kind); });
}

template <Reduction Kind>
std::unique_ptr<Kernel> prepare_arg_extremum(const KernelRequest& request) {
  const DType dtype = compute_dtype(request.inputs[0].dtype());
  const Axes axes(request.inputs[0].spec(), request.attributes_as<ReductionAttributes>().dims);
  return prepare_along(request, axes, dtype, DType::i64,
                       [&] { return make_kernel<ArgExtremumKernel>(dtype, axes, Kind); });
}

std::unique_ptr<Kernel> prepare_cumsum(const KernelRequest& request) {
  const auto& scan = request.attributes_as<ScanAttributes>();
  const DType dtype = compute_dtype(request.inputs[0].dtype());
  const Axes axes(request.inputs[0].spec(), 1U << scan.dim);
  return prepare_along(request, axes, dtype, dtype,
                       [&] { return make_kernel<CumsumKernel>(dtype, axes, scan.reversed); });
}

}  // namespace

void add_reduction_kernels(Backend& backend) {
  backend.set_kernel("sum", {prepare_reduction<Reduction::sum>});
  backend.set_kernel("prod", {prepare_reduction<Reduction::product>});
  backend.set_kernel("amax", {prepare_reduction<Reduction::max>});
  backend.set_kernel("amin", {prepare_reduction<Reduction::min>});
  backend.set_kernel("argmax", {prepare_arg_extremum<Reduction::max>});
  backend.set_kernel("argmin", {prepare_arg_extremum<Reduction::min>});
  backend.set_kernel("cumsum", {prepare_cumsum});
}

}  // namespace wick::cpu
