#include <wick/internal/check.h>
#include <wick/named_tensors.h>

namespace wick {

NamedTensors::NamedTensors(std::initializer_list<Entry> entries) {
  for (const auto& [name, tensor] : entries) set(name, tensor);
}

void NamedTensors::set(std::string name, Tensor tensor) {
  const auto found = positions_.find(name);
  if (found != positions_.end()) {
    entries_[found->second].second = std::move(tensor);
    return;
  }
  entries_.emplace_back(name, std::move(tensor));
  positions_.emplace(std::move(name), entries_.size() - 1);
}

const Tensor& NamedTensors::at(std::string_view name) const {
  const auto found = positions_.find(name);
  check(found != positions_.end(), "no tensor is named '{}'", name);
  return entries_[found->second].second;
}

}  // namespace wick
