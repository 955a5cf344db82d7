#include <wick/ops/sorting.h>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"
#include "workspace.h"

namespace wick::cpu {
namespace {

/// The index breaks ties, which makes any sort stable.
using Entry = std::pair<std::uint64_t, std::int64_t>;

template <class T>
class ArgsortKernel final : public Kernel {
 public:
  ArgsortKernel(const KernelRequest& request, const Axes& axes)
      : axes_(axes),
        sort_(request.attributes_as<SortAttributes>()),
        threads_(static_cast<int>(std::min<std::int64_t>(request.threads, axes.lines()))),
        entries_(workspace_.add<Entry>(axes.length, threads_)) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    for_each_run(threads_, axes_.lines(), 8 * axes_.length, [&](std::int64_t first, std::int64_t count, int worker) {
      Entry* const entries = entries_.in(context.workspace, worker);
      for (std::int64_t line = first; line < first + count; ++line) {
        const T* const values = static_cast<const T*>(inputs[0]) + axes_.line_start(line, axes_.length);
        sort_first(values, entries);
        std::int64_t* const indices = static_cast<std::int64_t*>(outputs[0]) + axes_.line_start(line, sort_.count);
        for (std::int64_t i = 0; i < sort_.count; ++i) indices[i * axes_.inner] = entries[i].second;
      }
    });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }

 private:
  void sort_first(const T* values, Entry* entries) const {
    const bool descends = sort_.descending;
    const std::int64_t length = axes_.length;
    const std::int64_t step = axes_.inner;
    const auto entry = [&](std::int64_t i) {
      return Entry{rank_of(values[i * step]) ^ (descends ? ~std::uint64_t{0} : 0), i};
    };
    const std::int64_t held = sort_.count < length / 64 ? sort_.count : length;
    for (std::int64_t i = 0; i < held; ++i) entries[i] = entry(i);
    if (held == length) {
      std::nth_element(entries, entries + sort_.count, entries + length);
      return std::sort(entries, entries + sort_.count);
    }
    // Of many values, most are turned away by one comparison with the worst that is held.
    std::make_heap(entries, entries + held);
    T worst = values[entries[0].second * step];
    for (std::int64_t i = held; i < length; ++i) {
      if ((descends ? values[i * step] <= worst : values[i * step] >= worst) || entries[0] < entry(i)) continue;
      std::pop_heap(entries, entries + held);
      entries[held - 1] = entry(i);
      std::push_heap(entries, entries + held);
      worst = values[entries[0].second * step];
    }
    std::sort_heap(entries, entries + held);
  }

  Axes axes_;
  SortAttributes sort_;
  int threads_;
  WorkspaceLayout workspace_;
  Scratch<Entry> entries_;
};

}  // namespace

void add_sorting_kernel(Backend& backend) {
  backend.set_kernel("argsort", {[](const KernelRequest& request) {
                       const DType dtype = compute_dtype(request.inputs[0].dtype());
                       const Axes axes(request.inputs[0].spec(), 1U << request.attributes_as<SortAttributes>().dim);
                       return prepare_along(request, axes, dtype, DType::i64,
                                            [&] { return make_kernel<ArgsortKernel>(dtype, request, axes); });
                     }});
}

}  // namespace wick::cpu
