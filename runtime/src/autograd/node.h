#pragma once

#include <wick/op.h>
#include <wick/scope.h>

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "../tensor_impl.h"

namespace wick::autograd {

/// A tensor's `grad()`. The tensor owns it, so a gradient that has a history of its own makes no cycle.
struct GradientCell {
  std::mutex mutex;
  Tensor value;
};

/// What a node passes along one edge.
struct Contribution {
  Tensor value;

  /// If not null, `value` belongs to the part of the gradient that this view selects.
  const Op* part = nullptr;
  const std::any* part_attributes = nullptr;
};

/// One visit of a node in a backward pass.
struct Step {
  std::vector<Tensor> grads;          ///< by output; undefined where nothing depended on one
  std::vector<bool> needs;            ///< by edge
  std::vector<Contribution> results;  ///< by edge
};

/// An operation in the history of some tensors. This class itself stands for a leaf, which has no edges.
class Node : public std::enable_shared_from_this<Node> {
 public:
  struct Hook {
    GradientHook function;
    std::function<void()> after_accumulation{};
    bool removed = false;
  };

  struct Output {
    TensorSpec spec;
    std::vector<std::shared_ptr<Hook>> hooks{};
    std::weak_ptr<GradientCell> retained{};
  };

  /// There is an edge for each input, with a null node for those that need no gradient.
  explicit Node(std::vector<Edge> edges = {});
  virtual ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  virtual void apply(Step& /*step*/) {}

  /// Frees what was kept for `apply`.
  virtual void release() {}

  /// Throws if `apply` needs something that `release` has freed.
  virtual void check_not_released() const {}

  bool is_leaf() const { return edges.empty(); }

  std::vector<Edge> edges;
  std::vector<Output> outputs;

  /// Larger than that of every node which the edges lead to.
  std::uint64_t sequence;

  /// In which the operation ran, if that was watched.
  std::shared_ptr<const Scope> scope;
};

/// A tensor's contents at one moment, without its history, which would make a cycle.
class SavedTensor {
 public:
  SavedTensor() = default;
  explicit SavedTensor(const Tensor& tensor);

  bool defined() const { return data_.defined(); }

  /// Fails, naming `op`, if the contents have changed. While gradients are recorded, the result has `history`.
  Tensor unpack(std::string_view op, const Edge& history) const;

 private:
  Tensor data_;
  std::uint64_t version_ = 0;
};

[[noreturn]] void refuse_second_pass(std::string_view op);

/// Where a tensor's gradient goes; without a node if it needs none or is undefined.
Edge edge_of(const Tensor& tensor);
std::vector<Edge> edges_of(std::span<const Tensor> tensors);

/// Makes `tensor`, which has no history yet, the next output of `node`, if it is floating.
void add_output(const std::shared_ptr<Node>& node, const Tensor& tensor, bool differentiable = true);

/// Throws unless `op` may overwrite `destination` while gradients are recorded.
void check_rewritable(std::string_view op, const Tensor& destination);

/// Makes `history` that of a tensor which has just been overwritten, and of its part of its base.
void rewrite_history(const Tensor& destination, const Edge& history);

/// Runs a call of which some input or destination requires gradients.
OpOutputs record(const OpCall& call);

}  // namespace wick::autograd
