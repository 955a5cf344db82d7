#pragma once

#include <wick/storage.h>

#include <memory>
#include <numeric>

#include "product.h"
#include "workspace.h"

namespace wick::cpu {

/// How output channels are cut into panels: of equal width but for the last, and each a whole number of vectors.
struct Panels {
  Panels(std::int64_t channels, int lanes, std::int64_t widest_vectors)
      : channels(channels),
        lanes(lanes),
        count(ceil_div(ceil_div(channels, lanes), widest_vectors)),
        full_width(ceil_div(ceil_div(channels, lanes), count) * lanes) {}

  std::int64_t first(std::int64_t panel) const { return panel * full_width; }
  std::int64_t columns(std::int64_t panel) const { return std::min(full_width, channels - first(panel)); }
  std::int64_t width(std::int64_t panel) const { return round_up(columns(panel), lanes); }
  std::int64_t padded_channels() const { return round_up(channels, lanes); }

  std::int64_t channels;
  int lanes;
  std::int64_t count;
  std::int64_t full_width;
};

/// The widest panels that leave each thread a task, given that the rows make `tiles` tiles.
inline Panels panels_for(const Product& product, int lanes, std::int64_t vectors, std::int64_t tiles, int threads) {
  while (vectors > 1 && product.groups * Panels(product.out_channels, lanes, vectors).count * tiles < threads)
    vectors /= 2;
  return {product.out_channels, lanes, vectors};
}

/// At least `blocks` blocks of whole tiles, such that with `panels` tasks for each the threads get even shares.
inline std::int64_t balanced(std::int64_t blocks, std::int64_t panels, std::int64_t tiles, int threads) {
  const std::int64_t unit = threads / std::gcd(std::int64_t{threads}, panels);
  const std::int64_t busy = std::max(blocks, ceil_div(threads, panels));
  const bool is_worth_it = busy * panels < 4 * threads && round_up(busy, unit) <= 2 * busy;
  return std::max(blocks, std::min(is_worth_it ? round_up(busy, unit) : busy, tiles));
}

/// Whether the weights stay as they are from run to run, so that what is packed from them can be kept.
bool has_lasting_weights(const KernelRequest& request);

/// A product's weights as [group][panel][position][input channel][panel width]. A position is a tap of the kernel,
/// or a point of Winograd's domain. They are packed once and kept with their storage, where eager calls and all plans
/// share them, or else into the workspace on each run.
template <class T>
class PackedWeights {
 public:
  /// What happens to the weights on the way; `pair_rows` goes alone.
  struct Form {
    WeightTransform<T> transform = nullptr;
    std::int64_t positions = 0;
    std::int64_t tiles = 0;
    void (*pair_rows)(const T* in, std::int64_t pitch, std::int64_t rows, std::int64_t width, T* out) = nullptr;
    WeightQuantizer<T> quantize = nullptr;  ///< after `transform`, for lasting weights
    bool is_by_channel = false;             ///< `transform` puts each input channel's positions together
  };

  struct Panel {
    const T* data;
    const T* following;  ///< the one that is likely to be asked for next; null if all are in the cache
  };

  PackedWeights(const KernelRequest& request, const Product& product, const Panels& panels, Form form = {});

  bool is_kept() const { return kept_ != nullptr; }

  /// Finishes the preparation. A panel that each worker uses only once is packed right then, and never leaves the
  /// cache.
  void reserve(WorkspaceLayout& workspace, int workers, bool is_each_panel_used_once);

  /// Call at the start of each run.
  void start_run(const KernelContext& context, Kernel::Inputs inputs) const;

  /// `index` counts the panels of all groups.
  Panel get(std::byte* workspace, Kernel::Inputs inputs, int worker, std::int64_t index) const;

  std::int64_t size() const { return offset(product_.groups * panels_.count); }

 private:
  std::int64_t offset(std::int64_t index) const {
    return (index / panels_.count * panels_.padded_channels() + panels_.first(index % panels_.count)) * positions_ *
           depth_;
  }

  std::int64_t source_offset(std::int64_t index) const {
    const WeightStrides& strides = product_.weights;
    return strides.first + index / panels_.count * strides.group + panels_.first(index % panels_.count) * strides.out;
  }

  void pack_all(int threads, const void* source, T* packed) const;
  /// In rows of `depth` for each position.
  void pack_panel(const void* source, std::int64_t index, T* packed, std::int64_t depth) const;

  Product product_;
  Panels panels_;
  Form form_;
  std::int64_t positions_;
  std::int64_t depth_;
  CopyLoop widen_;
  CopyLoop copy_;
  std::int64_t source_element_bytes_;
  std::shared_ptr<Storage> kept_;
  bool is_cheap_ = false;
  Scratch<T> scratch_;

  // If each worker packs for itself: how many panels it has room for, and which it holds.
  int workers_ = 0;
  std::int64_t slots_ = 0;
  Scratch<std::int64_t> held_;
};

}  // namespace wick::cpu
