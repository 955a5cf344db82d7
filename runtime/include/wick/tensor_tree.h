#pragma once

#include <wick/tensor.h>

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wick {

/// What modules take and return: one tensor, a list of trees, or named trees.
class WICK_API TensorTree {
 public:
  TensorTree(Tensor tensor = {}) : tensor_(std::move(tensor)) {}
  TensorTree(const std::vector<Tensor>& tensors) : is_tensor_(false), children_(tensors.begin(), tensors.end()) {}

  static TensorTree list(std::vector<TensorTree> children);
  static TensorTree named(const std::vector<std::pair<std::string, TensorTree>>& children);

  bool is_tensor() const { return is_tensor_; }

  /// The tensor of a tree that is just one.
  const Tensor& tensor() const;

  const std::vector<TensorTree>& children() const { return children_; }

  /// The children's names; empty for a list.
  const std::vector<std::string>& names() const { return names_; }

  const TensorTree& operator[](std::size_t index) const;
  const TensorTree& at(std::string_view name) const;

  /// The first `Count` children, which are tensors: `const auto [images, labels] = batch.unpack<2>();`.
  template <std::size_t Count>
  std::array<Tensor, Count> unpack() const {
    std::array<Tensor, Count> tensors;
    for (std::size_t i = 0; i < Count; ++i) tensors[i] = (*this)[i].tensor();
    return tensors;
  }

  /// All tensors, depth first.
  std::vector<Tensor> leaves() const;

  /// The same structure over other tensors, given in the order of `leaves`.
  TensorTree with_leaves(std::span<const Tensor> leaves) const;

  /// Whether both have the same nesting and names.
  bool same_structure(const TensorTree& other) const;

 private:
  bool is_tensor_ = true;
  Tensor tensor_;
  std::vector<TensorTree> children_;
  std::vector<std::string> names_;
};

}  // namespace wick
