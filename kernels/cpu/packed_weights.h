#pragma once

#include <wick/storage.h>

#include <memory>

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

/// Whether weights are packed once and kept with their storage, so that eager calls and all plans share them. Others
/// are packed into the workspace on each run.
bool keeps_packed_weights(const KernelRequest& request);

/// A product's weights as [group][panel][position][input channel][panel width]. A position is a tap of the kernel,
/// or a point of Winograd's domain.
template <class T>
class PackedWeights {
 public:
  /// What happens to the weights on the way; at most one of the two.
  struct Form {
    WeightTransform<T> transform = nullptr;
    std::int64_t positions = 0;
    void (*pair_rows)(const T* in, std::int64_t pitch, std::int64_t rows, std::int64_t width, T* out) = nullptr;
  };

  struct Panel {
    const T* data;
    const T* following;  ///< the one that is likely to be asked for next
  };

  PackedWeights(const KernelRequest& request, const Product& product, const Panels& panels, Form form = {});

  /// Finishes the preparation. A panel that a run uses only once is packed right then, and never leaves the cache.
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

  void pack_all(int threads, const void* source, T* packed) const;
  void pack_panel(const void* source, std::int64_t index, T* packed) const;

  Product product_;
  Panels panels_;
  Form form_;
  std::int64_t positions_;
  std::int64_t depth_;
  CopyLoop widen_;
  CopyLoop copy_;
  std::int64_t source_element_bytes_;
  std::shared_ptr<Storage> kept_;
  bool by_panel_ = false;
  Scratch<T> scratch_;
};

}  // namespace wick::cpu
