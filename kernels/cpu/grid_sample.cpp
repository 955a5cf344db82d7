#include <cmath>

#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"

namespace wick::cpu {
namespace {

/// Mixes the four pixels around each point, of those that exist. Images and results are channels-last.
template <class T>
class BilinearSampleKernel final : public Kernel {
 public:
  explicit BilinearSampleKernel(const KernelRequest& request)
      : height_(request.inputs[0].size(2), request.attributes_as<bool>()),
        width_(request.inputs[0].size(3), request.attributes_as<bool>()),
        channels_(request.inputs[0].size(1)),
        points_(request.inputs[1].numel() / 2),
        points_per_image_(points_ / request.inputs[1].size(0)) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    for_each_run(context.threads, points_, channels_ + 16, [&](std::int64_t first, std::int64_t count, int /*worker*/) {
      for (const std::int64_t end = first + count; first < end; first += kBlock)
        sample(inputs, outputs[0], first, std::min(kBlock, end - first));
    });
  }

 private:
  static constexpr std::int64_t kBlock = 128;

  struct Side {
    Side(std::int64_t pixels, bool aligns_corners)
        : size(pixels), scale(static_cast<T>(aligns_corners ? pixels - 1 : pixels) / 2) {}

    T position(T coordinate) const { return coordinate * scale + static_cast<T>(size - 1) / 2; }
    bool reaches(T position) const { return position > -1 && position < static_cast<T>(size); }
    bool has(std::int64_t pixel) const { return pixel >= 0 && pixel < size; }

    std::int64_t size;
    T scale;
  };

  void sample(Inputs inputs, void* output, std::int64_t first, std::int64_t count) const {
    const T* const grid = static_cast<const T*>(inputs[1]) + 2 * first;
    std::int64_t starts[kBlock + 1];
    std::int64_t sources[4 * kBlock];
    T weights[4 * kBlock];
    std::int64_t taps = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      starts[i] = taps;
      const T x = width_.position(grid[2 * i]);
      const T y = height_.position(grid[2 * i + 1]);
      if (!width_.reaches(x) || !height_.reaches(y)) continue;
      const std::int64_t left = x < 0 ? -1 : static_cast<std::int64_t>(x);
      const std::int64_t top = y < 0 ? -1 : static_cast<std::int64_t>(y);
      const std::int64_t lines_before = (first + i) / points_per_image_ * height_.size;
      for (const std::int64_t row : {top, top + 1}) {
        for (const std::int64_t column : {left, left + 1}) {
          sources[taps] = (lines_before + row) * width_.size + column;
          weights[taps] = (1 - std::abs(y - static_cast<T>(row))) * (1 - std::abs(x - static_cast<T>(column)));
          taps += height_.has(row) && width_.has(column) ? 1 : 0;
        }
      }
    }
    starts[count] = taps;
    mix_({static_cast<const T*>(inputs[0]),
          starts,
          sources,
          weights,
          {static_cast<T*>(output) + first * channels_, channels_, count, channels_}});
  }

  void (*mix_)(const ResampleBlock<T>&) = row_loops<T>().resample;
  Side height_;
  Side width_;
  std::int64_t channels_;
  std::int64_t points_;
  std::int64_t points_per_image_;
};

std::unique_ptr<Kernel> prepare_bilinear_sample(const KernelRequest& request) {
  const DType dtype = compute_dtype(promote_types(request.inputs[0].dtype(), request.inputs[1].dtype()));
  const auto channels_last = [&](const Tensor& images) {
    return TensorSpec::ordered(images.shape(), {0, 2, 3, 1}, dtype, Device::cpu());
  };
  Staging staging(request);
  staging.inputs = {channels_last(request.inputs[0]),
                    TensorSpec::contiguous(request.inputs[1].shape(), dtype, Device::cpu())};
  staging.outputs[0] = channels_last(request.outputs[0]);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    return make_floating_kernel<BilinearSampleKernel>(dtype, staged);
  });
}

}  // namespace

void add_grid_sample_kernel(Backend& backend) { backend.set_kernel("bilinear_sample", {prepare_bilinear_sample}); }

}  // namespace wick::cpu
