#include <wick/internal/check.h>
#include <wick/nn/sequential.h>

namespace wick::nn {

Sequential::Sequential(std::initializer_list<Child> children) {
  for (const Child& child : children) append(child);
}

void Sequential::append(Child child) {
  check(child.pointer != nullptr, "Sequential: child {} is a null pointer", size());
  children_.push_back(std::move(child.pointer));
}

Module& Sequential::operator[](std::size_t index) const {
  check(index < size(), "Sequential: there is no child {} among {}", index, size());
  return *children_[index];
}

TensorTree Sequential::forward(TensorTree x) const {
  for (const auto& child : children_) x = (*child)(x);
  return x;
}

void Sequential::members(Members& members) {
  for (std::size_t i = 0; i < size(); ++i) members.child(std::to_string(i), children_[i]);
}

}  // namespace wick::nn
