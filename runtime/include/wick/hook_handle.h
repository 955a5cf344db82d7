#pragma once

#include <memory>
#include <utility>

namespace wick {

/// Removes a hook. Dropping the handle leaves the hook in place.
class HookHandle {
 public:
  explicit HookHandle(std::weak_ptr<bool> removed) : removed_(std::move(removed)) {}

  void remove() const {
    if (const auto flag = removed_.lock()) *flag = true;
  }

 private:
  std::weak_ptr<bool> removed_;
};

}  // namespace wick
