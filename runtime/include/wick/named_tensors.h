#pragma once

#include <wick/tensor.h>

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wick {

/// Tensors by name, in the order of insertion: a state dict, or the contents of a file.
class WICK_API NamedTensors {
 public:
  using Entry = std::pair<std::string, Tensor>;

  NamedTensors() = default;
  NamedTensors(std::initializer_list<Entry> entries);

  /// Adds an entry, or replaces the tensor under an existing name.
  void set(std::string name, Tensor tensor);

  bool contains(std::string_view name) const { return positions_.contains(name); }
  const Tensor& at(std::string_view name) const;

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t, std::less<>> positions_;
};

}  // namespace wick
