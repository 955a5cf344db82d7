#include <wick/ops/reduction.h>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"
#include "workspace.h"

namespace wick::cpu {
namespace {

/// How many of a chunk's first rows give the center from which its moments are taken.
constexpr std::int64_t kSampleRows = 32;

/// "moments" and "centered_sums": one pass leaves two sums for each chunk of the length, and those are merged in f64.
/// 16-bit inputs are widened a tile at a time.
template <class T>
class StatisticsKernel final : public Kernel {
 public:
  StatisticsKernel(const KernelRequest& request, const Axes& axes)
      : loops_(row_loops<T>()),
        elements_(element_loops<T>()),
        is_moments_(request.inputs.size() == 1),
        tiling_(axes, axes.length, axes.inner == 1 ? 4096 : 256),
        element_bytes_(size_of(request.inputs[0].dtype())) {
    const std::int64_t results = axes.lines() * tiling_.chunks;
    for (Scratch<T>* partial : {&centers_, &sums_, &products_}) *partial = workspace_.add<T>(results);
    if (request.inputs[0].dtype() == dtype_of<T>()) return;
    widen_ = copy_loop(request.inputs[0].dtype(), dtype_of<T>());
    for (Scratch<T>& buffer : buffers_)
      buffer = workspace_.add<T>(tiling_.height * tiling_.span * tiling_.width, request.threads);
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    tiling_.for_each(context.threads,
                     [&](const Tile& tile, int worker) { sum_tile(context.workspace, inputs, tile, worker); });
    for_each_run(context.threads, tiling_.outer * tiling_.inner, tiling_.chunks,
                 [&](std::int64_t first, std::int64_t count, int /*worker*/) {
                   for (std::int64_t line = first; line < first + count; ++line) {
                     const auto [a, b] =
                         merge(context.workspace,
                               line / tiling_.inner * tiling_.chunks * tiling_.inner + line % tiling_.inner);
                     static_cast<T*>(outputs[0])[line] = static_cast<T>(a);
                     static_cast<T*>(outputs[1])[line] = static_cast<T>(b);
                   }
                 });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }

 private:
  void sum_tile(std::byte* workspace, Inputs inputs, const Tile& tile, int worker) const {
    const bool of_rows = tiling_.inner == 1;
    const std::int64_t target = tiling_.target(tile);
    const std::int64_t step = of_rows ? tiling_.chunks : 1;
    T* const centers = centers_.in(workspace) + target;
    const auto read = [&](std::size_t input) {
      return tiling_.read(tile, inputs[input], element_bytes_, widen_, buffers_[input].in(workspace, worker));
    };
    const ReductionBlock<T> x = read(is_moments_ ? 0 : 1);
    const CenteredSumsBlock<T> block{.weights = is_moments_ ? nullptr : read(0).data,
                                     .x = x.data,
                                     .pitch = x.pitch,
                                     .rows = x.rows,
                                     .columns = x.columns,
                                     .centers = centers,
                                     .sums = sums_.in(workspace) + target,
                                     .products = products_.in(workspace) + target,
                                     .step = step};

    const std::int64_t lines = of_rows ? block.rows : block.columns;
    if (is_moments_) {
      // Squares are summed around a number near the mean, so that a large mean cannot swamp a small variance.
      const std::int64_t sample = of_rows ? tile.count : std::min(tile.count, kSampleRows);
      constexpr auto sum = static_cast<int>(Reduction::sum);
      (of_rows ? elements_.reduce_each_row : elements_.reduce_each_column)[sum](
          {block.x, block.pitch, of_rows ? block.rows : sample, block.columns, centers, step});
      for (std::int64_t i = 0; i < lines; ++i) centers[i * step] /= static_cast<T>(sample);
    } else {
      const T* const given = static_cast<const T*>(inputs[2]);
      const std::int64_t first = tile.first_outer * tiling_.inner + tile.first_inner;
      for (std::int64_t i = 0; i < lines; ++i) centers[i * step] = given != nullptr ? given[first + i] : 0;
    }
    (of_rows ? loops_.centered_sums_of_rows : loops_.centered_sums_of_columns)(block);
  }

  std::pair<double, double> merge(std::byte* workspace, std::int64_t first) const {
    const double origin = centers_.in(workspace)[first];
    double sums = 0;
    double products = 0;
    for (std::int64_t chunk = 0, i = first; chunk < tiling_.chunks; ++chunk, i += tiling_.inner) {
      const double sum = sums_.in(workspace)[i];
      sums += sum;
      products += products_.in(workspace)[i];
      if (!is_moments_) continue;
      const auto count =
          static_cast<double>(std::min(tiling_.chunk_length, tiling_.length - chunk * tiling_.chunk_length));
      const double shift = centers_.in(workspace)[i] - origin;
      sums += count * shift;
      products += shift * (2 * sum + count * shift);
    }
    if (!is_moments_) return {sums, products};
    const double mean = sums / static_cast<double>(tiling_.length);
    return {origin + mean, std::max(products / static_cast<double>(tiling_.length) - mean * mean, 0.0)};
  }

  const RowLoops<T>& loops_;
  const ElementLoops<T>& elements_;
  bool is_moments_;
  Tiling tiling_;
  std::int64_t element_bytes_;
  CopyLoop widen_ = nullptr;
  WorkspaceLayout workspace_;
  Scratch<T> centers_;
  Scratch<T> sums_;
  Scratch<T> products_;
  Scratch<T> buffers_[2];
};

std::unique_ptr<Kernel> prepare_statistics(const KernelRequest& request) {
  const TensorSpec& x = request.inputs[request.inputs.size() == 1 ? 0 : 1].spec();
  const Axes axes(x, request.attributes_as<ReductionAttributes>().dims);
  const TensorSpec result = axes.form(request.outputs[0].shape(), compute_dtype(x.dtype));
  Staging staging(request);
  for (std::size_t i = 0; i < request.inputs.size(); ++i)
    staging.inputs[i] = i < 2 ? axes.form(x.shape, x.dtype) : result;
  staging.outputs[0] = staging.outputs[1] = result;
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    return make_floating_kernel<StatisticsKernel>(x.dtype, staged, axes);
  });
}

}  // namespace

void add_statistics_kernels(Backend& backend) {
  backend.set_kernel("moments", {prepare_statistics});
  backend.set_kernel("centered_sums", {prepare_statistics});
}

}  // namespace wick::cpu
