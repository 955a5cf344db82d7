#pragma once

#include <wick/nn/module.h>

#include <concepts>

namespace wick::nn {

/// A container's child: a module, or a pointer to one that is shared.
struct Child {
  template <std::derived_from<Module> T>
  Child(T module) : pointer(std::make_shared<T>(std::move(module))) {}
  template <std::derived_from<Module> T>
  Child(std::shared_ptr<T> module) : pointer(std::move(module)) {}

  std::shared_ptr<Module> pointer;
};

/// Children that are named "0", "1" and so on.
class WICK_API ModuleSequence : public Module {
 public:
  ModuleSequence() = default;
  ModuleSequence(std::initializer_list<Child> children);

  void append(Child child);
  std::size_t size() const { return children_.size(); }
  Module& operator[](std::size_t index) const;

  // Over pointers to the children.
  auto begin() const { return children_.begin(); }
  auto end() const { return children_.end(); }

  void members(Members& members) override;

 private:
  std::vector<std::shared_ptr<Module>> children_;
};

/// Runs its children in turn.
class WICK_API Sequential : public ModuleBase<Sequential, ModuleSequence> {
 public:
  Sequential() = default;
  Sequential(std::initializer_list<Child> children) : ModuleBase(children) {}

  TensorTree forward(TensorTree x) const;
};

/// Holds children for its owner to call.
class WICK_API ModuleList : public ModuleBase<ModuleList, ModuleSequence> {
 public:
  ModuleList() = default;
  ModuleList(std::initializer_list<Child> children) : ModuleBase(children) {}
};

/// Holds named children, in the order of insertion, for its owner to call.
class WICK_API ModuleDict : public ModuleBase<ModuleDict> {
 public:
  ModuleDict() = default;
  ModuleDict(std::initializer_list<std::pair<std::string, Child>> children);

  /// Adds a child, or replaces the one of that name.
  void set(const std::string& name, Child child);
  bool contains(std::string_view name) const { return position_of(name) < size(); }
  std::size_t size() const { return children_.size(); }
  Module& operator[](std::string_view name) const;

  // Over pairs of a name and a pointer.
  auto begin() const { return children_.begin(); }
  auto end() const { return children_.end(); }

  void members(Members& members) override;

 private:
  std::size_t position_of(std::string_view name) const;

  std::vector<std::pair<std::string, std::shared_ptr<Module>>> children_;
};

}  // namespace wick::nn
