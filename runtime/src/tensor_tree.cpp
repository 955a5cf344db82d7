#include <wick/internal/check.h>
#include <wick/tensor_tree.h>

#include <algorithm>

namespace wick {
namespace {

template <class Tree, class Visit>
void for_each_leaf(Tree& tree, const Visit& visit) {
  if (tree.is_tensor()) return visit(tree);
  for (const TensorTree& child : tree.children()) for_each_leaf(const_cast<Tree&>(child), visit);
}

}  // namespace

TensorTree TensorTree::list(std::vector<TensorTree> children) {
  TensorTree tree;
  tree.is_tensor_ = false;
  tree.children_ = std::move(children);
  return tree;
}

TensorTree TensorTree::named(const std::vector<std::pair<std::string, TensorTree>>& children) {
  TensorTree tree = list({});
  for (const auto& [name, child] : children) {
    tree.names_.push_back(name);
    tree.children_.push_back(child);
  }
  return tree;
}

const Tensor& TensorTree::tensor() const {
  check(is_tensor_, "expected one tensor, but got a collection of {}", children_.size());
  return tensor_;
}

const TensorTree& TensorTree::operator[](std::size_t index) const {
  check(!is_tensor_, "expected a collection of tensors, but got a single one");
  check(index < children_.size(), "there is no entry {} in a collection of {}", index, children_.size());
  return children_[index];
}

const TensorTree& TensorTree::at(std::string_view name) const {
  const auto found = std::find(names_.begin(), names_.end(), name);
  if (found != names_.end()) return children_[found - names_.begin()];
  std::string known;
  for (const std::string& other : names_) known += " '" + other + "'";
  fail("no tensor is named '{}'; the names are:{}", name, known.empty() ? " none" : known);
}

std::vector<Tensor> TensorTree::leaves() const {
  std::vector<Tensor> tensors;
  for_each_leaf(*this, [&](const TensorTree& leaf) { tensors.push_back(leaf.tensor_); });
  return tensors;
}

TensorTree TensorTree::with_leaves(std::span<const Tensor> leaves) const {
  TensorTree tree = *this;
  std::size_t count = 0;
  for_each_leaf(tree, [&](TensorTree& leaf) {
    if (count < leaves.size()) leaf.tensor_ = leaves[count];
    ++count;
  });
  check(count == leaves.size(), "with_leaves: the tree has {} tensors, but {} were given", count, leaves.size());
  return tree;
}

bool TensorTree::same_structure(const TensorTree& other) const {
  return is_tensor_ == other.is_tensor_ && names_ == other.names_ &&
         std::equal(children_.begin(), children_.end(), other.children_.begin(), other.children_.end(),
                    [](const TensorTree& a, const TensorTree& b) { return a.same_structure(b); });
}

}  // namespace wick
