#include "packed_weights.h"

#include <wick/parallel.h>

#include "loops.h"

namespace wick::cpu {
namespace {

constexpr std::int64_t kWidestPanel = 64;

/// Rows of a panel's width that a step of packing holds in L1: 16 input channels of a 3x3 kernel.
constexpr std::int64_t kStepRows = 144;

constexpr std::int64_t kLeastThreadedSize = 65536;

/// Weights that fit a core's cache are packed anew by each worker, if that then uses them for so many rows or tiles.
/// That takes about as long as fetching them would, and saves a copy of up to four times their size.
constexpr std::int64_t kLargestRepackedBytes = 1200 << 10;
constexpr std::int64_t kFewestRepackedRows = 200;
constexpr std::int64_t kFewestRepackedTiles = 12;

/// So few of them also stay there while the activations pass through.
constexpr std::int64_t kLargestCachedBytes = 256 << 10;

/// Winograd's weights for stride 2 are each used twice as often, so the workers together make larger ones on each run.
constexpr std::int64_t kLargestSharedBytes = 5 << 20;
constexpr std::int64_t kFewestSharedTiles = 50;

}  // namespace

bool has_lasting_weights(const KernelRequest& request) {
  return request.inputs[kWeightInput].has_data() && !request.training &&
         !request.inputs[kWeightInput].storage()->is_volatile();
}

template <class T>
PackedWeights<T>::PackedWeights(const KernelRequest& request, const Product& product, const Panels& panels, Form form)
    : product_(product),
      panels_(panels),
      form_(form),
      positions_(form.transform != nullptr ? form.positions : product.grid.taps()),
      depth_(form.quantize != nullptr    ? product.in_channels / 2 + 1
             : form.pair_rows != nullptr ? ceil_div(product.in_channels, 2)
                                         : product.in_channels),
      widen_(copy_loop(request.inputs[kWeightInput].dtype(), dtype_of<T>())),
      copy_(copy_loop(dtype_of<T>(), dtype_of<T>())),
      source_element_bytes_(size_of(request.inputs[kWeightInput].dtype())) {
  const Tensor& weight = request.inputs[kWeightInput];
  Storage& source = *weight.storage();
  const bool is_used_often = form.transform != nullptr ? form.tiles >= kFewestRepackedTiles * request.threads
                                                       : product.grid.count() >= kFewestRepackedRows * request.threads;
  is_cheap_ = is_used_often && form.quantize == nullptr && form.pair_rows == nullptr &&
              size() * std::int64_t{sizeof(T)} <= kLargestRepackedBytes;
  const bool is_shared_anew = form.transform != nullptr && product.grid.window.stride.h > 1 &&
                              form.tiles >= kFewestSharedTiles &&
                              size() * std::int64_t{sizeof(T)} <= kLargestSharedBytes;
  if (is_cheap_ || is_shared_anew || !has_lasting_weights(request)) {
    source.drop_outdated_derived();
    return;
  }
  const WeightStrides& strides = product.weights;
  const Size2 kernel = product.grid.window.kernel;
  const std::array<std::int64_t, 17> key{
      weight.storage_offset() + strides.first,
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
      form.is_by_channel ? -positions_ : positions_,
      depth_,
      panels.lanes,
      form.pair_rows != nullptr || form.quantize != nullptr ? -panels.full_width : panels.full_width};
  kept_ = source.derived(key, [&] {
    auto packed = std::make_shared<Storage>(size() * static_cast<std::int64_t>(sizeof(T)), Device::cpu());
    pack_all(request.threads, source.data() + weight.storage_offset() * source_element_bytes_,
             reinterpret_cast<T*>(packed->data()));
    return packed;
  });
}

template <class T>
void PackedWeights<T>::reserve(WorkspaceLayout& workspace, int workers, bool is_each_panel_used_once) {
  if (kept_) return;
  if (!is_each_panel_used_once && !is_cheap_) {
    scratch_ = workspace.add<T>(size());
    return;
  }
  workers_ = workers;
  slots_ = is_each_panel_used_once ? 1 : product_.groups * panels_.count;
  scratch_ = workspace.add<T>(slots_ == 1 ? panels_.full_width * positions_ * depth_ : size(), workers);
  held_ = workspace.add<std::int64_t>(slots_, workers);
}

template <class T>
void PackedWeights<T>::start_run(const KernelContext& context, Kernel::Inputs inputs) const {
  for (int worker = 0; worker < workers_; ++worker) std::fill_n(held_.in(context.workspace, worker), slots_, -1);
  if (!kept_ && slots_ == 0) pack_all(context.threads, inputs[kWeightInput], scratch_.in(context.workspace));
}

template <class T>
typename PackedWeights<T>::Panel PackedWeights<T>::get(std::byte* workspace, Kernel::Inputs inputs, int worker,
                                                       std::int64_t index) const {
  const std::int64_t next = (index + 1) % (product_.groups * panels_.count);
  if (slots_ == 0) {
    const T* const all = kept_ ? reinterpret_cast<const T*>(kept_->data()) : scratch_.in(workspace);
    return {all + offset(index), all + offset(next)};
  }
  T* const own = scratch_.in(workspace, worker) + offset(index % slots_);
  if (std::exchange(held_.in(workspace, worker)[index % slots_], index) == index)
    return {own, size() * std::int64_t{sizeof(T)} <= kLargestCachedBytes ? nullptr : own};
  pack_panel(inputs[kWeightInput], index, own, depth_);
  // Meanwhile the next panel's source is fetched, if it lies in one piece.
  const bool is_one_piece = product_.weights.out >= product_.weights.in && source_element_bytes_ == sizeof(T);
  return {own, is_one_piece ? static_cast<const T*>(inputs[kWeightInput]) + source_offset(next) : own};
}

template <class T>
void PackedWeights<T>::pack_all(int threads, const void* source, T* packed) const {
  parallel_for(
      size() < kLeastThreadedSize ? 1 : threads, product_.groups * panels_.count,
      [&](std::int64_t index, int /*worker*/) {
        if (form_.quantize == nullptr) return pack_panel(source, index, packed + offset(index), depth_);
        const std::int64_t width = panels_.width(index % panels_.count);
        const Storage exact(positions_ * product_.in_channels * width * std::int64_t{sizeof(T)}, Device::cpu());
        pack_panel(source, index, reinterpret_cast<T*>(exact.data()), product_.in_channels);
        form_.quantize(reinterpret_cast<const T*>(exact.data()), product_.in_channels, width, packed + offset(index));
      });
}

template <class T>
void PackedWeights<T>::pack_panel(const void* source, std::int64_t index, T* packed, std::int64_t depth) const {
  const WeightStrides& strides = product_.weights;
  const Size2 kernel = product_.grid.window.kernel;
  const std::int64_t panel = index % panels_.count;
  const std::int64_t width = panels_.width(panel);
  const std::int64_t columns = panels_.columns(panel);
  const auto at = [&](std::int64_t offset) {
    return static_cast<const std::byte*>(source) + (source_offset(index) + offset) * source_element_bytes_;
  };
  const auto tap_offset = [&](std::int64_t tap) {
    return tap / kernel.w * strides.row + tap % kernel.w * strides.column;
  };

  // In PyTorch's layout the taps of one kernel lie together, in a cell. Whole cells are transposed at once, since
  // going tap by tap would pick single numbers out of them.
  const std::int64_t lowest = std::min<std::int64_t>(tap_offset(kernel.area() - 1), 0);
  const std::int64_t span = std::abs(tap_offset(kernel.area() - 1)) + 1;
  const std::int64_t cell = std::min(strides.in, strides.out);
  const bool is_plain = form_.transform == nullptr && form_.pair_rows == nullptr;
  const bool by_cells = span > 1 && span <= cell && cell <= kStepRows / 2 && width <= kWidestPanel;
  const std::int64_t rows_each = by_cells ? cell : form_.transform != nullptr ? kernel.area() : 1;
  const std::int64_t step = kStepRows / rows_each / 2 * 2;

  alignas(kAlignment) T rows[kStepRows * kWidestPanel];
  if (columns < width && width <= kWidestPanel)
    std::fill_n(rows, std::min(kStepRows, product_.in_channels * rows_each) * width, T{0});
  for (std::int64_t channel = 0; channel < product_.in_channels; channel += step) {
    const std::int64_t channels = std::min(step, product_.in_channels - channel);
    const std::int64_t first = channel * strides.in;
    if (by_cells && strides.in == cell) {
      widen_({at(first + lowest), 1, strides.out, rows, width, 1, (channels - 1) * cell + span, columns});
    } else {
      for (std::int64_t c = 0; by_cells && c < channels; ++c) {
        widen_({at(first + c * strides.in + lowest), 1, cell, rows + c * cell * width, width, 1, span, columns});
      }
    }

    const T* taps[9] = {};
    for (std::int64_t tap = 0; tap < kernel.area(); ++tap) {
      T* const target = packed + (tap * depth + (form_.pair_rows != nullptr ? channel / 2 : channel)) * width;
      if (is_plain && !by_cells) {
        if (columns < width) std::fill_n(target, channels * width, T{0});
        widen_({at(first + tap_offset(tap)), strides.in, strides.out, target, width, 1, channels, columns});
        continue;
      }
      T* const own = rows + (by_cells ? tap_offset(tap) - lowest : tap % rows_each) * width;
      if (!by_cells)
        widen_({at(first + tap_offset(tap)), strides.in, strides.out, own, rows_each * width, 1, channels, columns});
      if (form_.transform != nullptr) taps[tap] = own;
      if (form_.pair_rows != nullptr) form_.pair_rows(own, rows_each * width, channels, width, target);
      if (is_plain) copy_({own, rows_each * width, 1, target, width, 1, channels, width});
    }
    const std::int64_t pitch = form_.is_by_channel ? positions_ * width : width;
    if (form_.transform != nullptr)
      form_.transform(taps, rows_each * width, {packed + channel * pitch, pitch, channels, width},
                      form_.is_by_channel ? width : depth * width);
  }
}

template class PackedWeights<float>;
template class PackedWeights<double>;

}  // namespace wick::cpu
