#pragma once

#include <wick/nn/module.h>

#include <concepts>

namespace wick::nn {

/// Runs its children in turn; they are named "0", "1" and so on.
class WICK_API Sequential : public ModuleBase<Sequential> {
 public:
  /// A child: a module, or a pointer to one that is shared.
  struct Child {
    template <std::derived_from<Module> T>
    Child(T module) : pointer(std::make_shared<T>(std::move(module))) {}
    template <std::derived_from<Module> T>
    Child(std::shared_ptr<T> module) : pointer(std::move(module)) {}

    std::shared_ptr<Module> pointer;
  };

  Sequential() = default;
  Sequential(std::initializer_list<Child> children);

  void append(Child child);
  std::size_t size() const { return children_.size(); }
  Module& operator[](std::size_t index) const;

  TensorTree forward(TensorTree x) const;
  void members(Members& members) override;

 private:
  std::vector<std::shared_ptr<Module>> children_;
};

}  // namespace wick::nn
