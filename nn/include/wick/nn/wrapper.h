#pragma once

#include <wick/nn/module.h>

namespace wick::nn {

/// A module that runs another in some other way. It adds no prefix to the keys, so both have the same state dict.
class WICK_API Wrapper : public Module {
 public:
  const std::shared_ptr<Module>& module() const { return module_; }
  void members(Members& members) override { members.child("", module_); }

 protected:
  /// Takes over the module's attributes, input specs and mode.
  explicit Wrapper(std::shared_ptr<Module> module);

 private:
  std::shared_ptr<Module> module_;
};

}  // namespace wick::nn
