#include <wick/ops/interpolate.h>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"

namespace wick::cpu {
namespace {

template <class T>
class ResampleKernel final : public Kernel {
 public:
  ResampleKernel(const Axes& axes, const ResampleAttributes& attributes)
      : loop_(row_loops<T>().resample),
        axes_(axes),
        matrix_(attributes.matrix),
        weights_(matrix_->weights.begin(), matrix_->weights.end()),
        has_one_source_each_(std::adjacent_find(matrix_->starts.begin(), matrix_->starts.end(),
                                                [](std::int64_t a, std::int64_t b) { return b != a + 1; }) ==
                             matrix_->starts.end()) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const std::int64_t size = matrix_->size();
    const std::int64_t inner = axes_.inner;
    const std::int64_t row_cost = inner * ceil_div(std::ssize(weights_), size);
    for_each_run(context.threads, axes_.outer * size, row_cost,
                 [&](std::int64_t first, std::int64_t count, int /*worker*/) {
                   for (std::int64_t row = first; row < first + count;) {
                     const std::int64_t rows = std::min(first + count - row, size - row % size);
                     loop_({static_cast<const T*>(inputs[0]) + row / size * axes_.length * inner,
                            matrix_->starts.data() + row % size,
                            matrix_->sources.data(),
                            weights_.data(),
                            {static_cast<T*>(outputs[0]) + row * inner, inner, rows, inner},
                            has_one_source_each_});
                     row += rows;
                   }
                 });
  }

 private:
  void (*loop_)(const ResampleBlock<T>&);
  Axes axes_;
  std::shared_ptr<const Resampling> matrix_;
  std::vector<T> weights_;
  bool has_one_source_each_;
};

}  // namespace

void add_resample_kernel(Backend& backend) {
  backend.set_kernel("resample", {[](const KernelRequest& request) {
                       const auto& attributes = request.attributes_as<ResampleAttributes>();
                       const DType dtype = compute_dtype(request.inputs[0].dtype());
                       const Axes axes(request.inputs[0].spec(), 1U << attributes.dim);
                       return prepare_along(request, axes, dtype, dtype, [&] {
                         return make_floating_kernel<ResampleKernel>(dtype, axes, attributes);
                       });
                     }});
}

}  // namespace wick::cpu
