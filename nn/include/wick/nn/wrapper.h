#pragma once

#include <wick/nn/module.h>

namespace wick::nn {

/// A module that runs another in some other way. It adds no prefix to the keys, so both have the same state dict.
class WICK_API Wrapper : public Module {
 public:
  const std::shared_ptr<Module>& module() const { return module_; }
  void members(Members& members) override { members.child("", module_); }

  /// Whether it spreads its module over devices or processes.
  virtual bool is_parallel() const { return false; }

 protected:
  /// Takes over the module's attributes, input specs and mode.
  explicit Wrapper(std::shared_ptr<Module> module);

 private:
  std::shared_ptr<Module> module_;
};

}  // namespace wick::nn

namespace wick {

/// The model inside any wrappers, in any order.
WICK_API const nn::Module& unwrap_model(const nn::Module& model);
WICK_API nn::Module& unwrap_model(nn::Module& model);
WICK_API std::shared_ptr<nn::Module> unwrap_model(std::shared_ptr<nn::Module> model);

/// Whether any of those wrappers is a parallel one.
WICK_API bool is_parallel(const nn::Module& model);

}  // namespace wick
