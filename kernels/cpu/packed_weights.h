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

/// A product's weights as [group][panel][position][input channel][panel width]. A position is a tap of the kernel,
/// or a point of Winograd's domain. Weights that are known in advance are packed once and kept with their storage, so
/// eager calls and all plans share them; others are packed into the workspace on each run.
template <class T>
class PackedWeights {
 public:
  /// Maps [9][count] taps to `positions`, as `WinogradTransforms::weights` does.
  struct Transform {
    void (*apply)(const T* taps, std::int64_t count, T* out, std::int64_t position_pitch) = nullptr;
    std::int64_t positions = 0;
  };

  PackedWeights(const KernelRequest& request, const Product& product, const Panels& panels, WorkspaceLayout& workspace,
                Transform transform = {});

  /// The packed weights for this run.
  const T* get(const KernelContext& context, Kernel::Inputs inputs) const;

  std::int64_t offset(std::int64_t group, std::int64_t panel) const {
    return (group * panels_.padded_channels() + panels_.first(panel)) * positions_ * product_.in_channels;
  }

  std::int64_t size() const { return offset(product_.groups, 0); }

 private:
  void pack(int threads, const void* source, T* packed) const;

  Product product_;
  Panels panels_;
  Transform transform_;
  std::int64_t positions_;
  CopyLoop copy_;
  std::int64_t source_element_bytes_;
  std::shared_ptr<Storage> kept_;
  Scratch<T> scratch_;
};

}  // namespace wick::cpu
