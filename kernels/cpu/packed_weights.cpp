#include "packed_weights.h"

#include <wick/parallel.h>

#include "loops.h"

namespace wick::cpu {
namespace {

/// Input channels per step of packing: a cache line of each output channel's weights, for each tap.
constexpr std::int64_t kStepChannels = 16;

constexpr std::int64_t kWidestPanel = 64;
constexpr std::int64_t kTaskElements = 32768;

}  // namespace

template <class T>
PackedWeights<T>::PackedWeights(const KernelRequest& request, const Product& product, const Panels& panels,
                                WorkspaceLayout& workspace, Transform transform)
    : product_(product),
      panels_(panels),
      transform_(transform),
      positions_(transform.apply != nullptr ? transform.positions : product.grid.taps()),
      copy_(copy_loop(request.inputs[kWeightInput].dtype(), dtype_of<T>())),
      source_element_bytes_(size_of(request.inputs[kWeightInput].dtype())) {
  const Tensor& weight = request.inputs[kWeightInput];
  if (!weight.has_data()) {
    scratch_ = workspace.add<T>(size());
    return;
  }
  const WeightStrides& strides = product.weights;
  const Size2 kernel = product.grid.window.kernel;
  const std::array<std::int64_t, 16> key{weight.storage_offset(),
                                         static_cast<std::int64_t>(weight.dtype()),
                                         sizeof(T),
                                         strides.group,
                                         strides.out,
                                         strides.in,
                                         strides.row,
                                         strides.column,
                                         product.groups,
                                         product.out_channels,
                                         product.in_channels,
                                         kernel.h,
                                         kernel.w,
                                         positions_,
                                         panels.lanes,
                                         panels.full_width};
  Storage& source = *weight.storage();
  kept_ = source.derived(key, [&] {
    auto packed = std::make_shared<Storage>(size() * static_cast<std::int64_t>(sizeof(T)), Device::cpu());
    pack(request.threads, source.data() + weight.storage_offset() * source_element_bytes_,
         reinterpret_cast<T*>(packed->data()));
    return packed;
  });
}

template <class T>
const T* PackedWeights<T>::get(const KernelContext& context, Kernel::Inputs inputs) const {
  if (kept_) return reinterpret_cast<const T*>(kept_->data());
  pack(context.threads, inputs[kWeightInput], scratch_.in(context.workspace));
  return scratch_.in(context.workspace);
}

template <class T>
void PackedWeights<T>::pack(int threads, const void* source, T* packed) const {
  const WeightStrides& strides = product_.weights;
  const Size2 kernel = product_.grid.window.kernel;
  const std::int64_t depth = product_.in_channels;
  const auto pack_panel = [&](std::int64_t task, int /*worker*/) {
    const std::int64_t group = task / panels_.count;
    const std::int64_t panel = task % panels_.count;
    const std::int64_t width = panels_.width(panel);
    const std::int64_t columns = panels_.columns(panel);
    for (std::int64_t channel = 0; channel < depth; channel += kStepChannels) {
      const std::int64_t channels = std::min(kStepChannels, depth - channel);
      T* const target = packed + offset(group, panel) + channel * width;
      T untransformed[9 * kStepChannels * kWidestPanel];
      T* const taps = transform_.apply != nullptr ? untransformed : target;
      const std::int64_t tap_pitch = (transform_.apply != nullptr ? channels : depth) * width;
      for (std::int64_t tap = 0; tap < kernel.area(); ++tap) {
        const std::int64_t first = group * strides.group + panels_.first(panel) * strides.out + channel * strides.in +
                                   tap / kernel.w * strides.row + tap % kernel.w * strides.column;
        const void* const from = static_cast<const std::byte*>(source) + first * source_element_bytes_;
        T* const to = taps + tap * tap_pitch;
        if (columns < width) std::fill_n(to, channels * width, T{0});
        // The inner loop follows the source, whose other stride often maps every row to one cache set.
        copy_(strides.out < strides.in || channels == 1
                  ? CopyBlock{from, strides.in, strides.out, to, width, 1, channels, columns}
                  : CopyBlock{from, strides.out, strides.in, to, 1, width, columns, channels});
      }
      if (transform_.apply != nullptr) transform_.apply(taps, tap_pitch, target, depth * width);
    }
  };
  parallel_for(size() < 2 * kTaskElements ? 1 : threads, product_.groups * panels_.count, pack_panel);
}

template class PackedWeights<float>;
template class PackedWeights<double>;

}  // namespace wick::cpu
