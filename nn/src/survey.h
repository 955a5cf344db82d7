#pragma once

#include <wick/grad_mode.h>
#include <wick/nn/module.h>
#include <wick/storage.h>

namespace wick::nn {

inline bool is_recorded(const Tensor& tensor) { return is_grad_enabled() && tensor.requires_grad(); }

/// Looks a module tree over before each call. Members are plain fields, so nothing else would notice a replaced one.
class Survey final : public Members {
 public:
  explicit Survey(Module& root) { on_child("", root, false); }

  std::uint64_t structure = 0;
  /// Rises with every write to a tensor.
  std::uint64_t writes = 0;
  bool has_volatile_tensor = false;
  bool needs_eager = false;

 private:
  void mix(std::uint64_t value) {
    structure = (structure ^ value) * 0x9e3779b97f4a7c15U;
    structure ^= structure >> 32U;
  }

  void on_tensor(std::string_view /*name*/, Tensor& tensor, Role /*role*/) override {
    const Storage& storage = *tensor.storage();
    needs_eager = needs_eager || is_recorded(tensor);
    has_volatile_tensor = has_volatile_tensor || storage.is_volatile();
    writes += storage.version();
    mix(storage.id());
    mix(reinterpret_cast<std::uintptr_t>(tensor.identity()));
  }

  std::shared_ptr<Module> on_child(std::string_view /*name*/, Module& module, bool /*is_pointer*/) override {
    needs_eager = needs_eager || module.is_training() || module.has_hooks();
    mix(module.revision());
    module.members(*this);
    return nullptr;
  }
};

}  // namespace wick::nn
