#include <wick/internal/check.h>
#include <wick/nn/containers.h>

namespace wick::nn {

ModuleSequence::ModuleSequence(std::initializer_list<Child> children) {
  for (const Child& child : children) append(child);
}

void ModuleSequence::append(Child child) {
  check(child.pointer != nullptr, "child {} of a Sequential or ModuleList is a null pointer", size());
  children_.push_back(std::move(child.pointer));
}

Module& ModuleSequence::operator[](std::size_t index) const {
  if (index >= size()) fail("{}: there is no child {} among {}", type_name(), index, size());
  return *children_[index];
}

void ModuleSequence::members(Members& members) {
  for (std::size_t i = 0; i < size(); ++i) members.child(std::to_string(i), children_[i]);
}

TensorTree Sequential::forward(TensorTree x) const {
  for (const auto& child : *this) x = (*child)(x);
  return x;
}

ModuleDict::ModuleDict(std::initializer_list<std::pair<std::string, Child>> children) {
  for (const auto& [name, child] : children) set(name, child);
}

std::size_t ModuleDict::position_of(std::string_view name) const {
  std::size_t position = 0;
  while (position < size() && children_[position].first != name) ++position;
  return position;
}

void ModuleDict::set(const std::string& name, Child child) {
  check(child.pointer != nullptr, "ModuleDict: the child '{}' is a null pointer", name);
  check(!name.empty() && name.find('.') == std::string::npos,
        "ModuleDict: a name may not be empty or hold a dot, as '{}' does", name);
  if (!contains(name)) children_.emplace_back(name, nullptr);
  children_[position_of(name)].second = std::move(child.pointer);
}

Module& ModuleDict::operator[](std::string_view name) const {
  check(contains(name), "ModuleDict: there is no child '{}'", name);
  return *children_[position_of(name)].second;
}

void ModuleDict::members(Members& members) {
  for (auto& [name, child] : children_) members.child(name, child);
}

}  // namespace wick::nn
