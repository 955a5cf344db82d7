#include "node.h"

#include <wick/grad_mode.h>
#include <wick/internal/check.h>

#include <atomic>

#include "../thread_state.h"

namespace wick::autograd {
namespace {

constinit std::atomic<std::uint64_t> last_sequence{0};

/// The edges of dying nodes, which the outermost destructor on this thread lets go of one by one.
constinit thread_local std::vector<Edge>* dying_edges = nullptr;

}  // namespace

Node::Node(std::vector<Edge> edges) : edges(std::move(edges)), sequence(++last_sequence), scope(shared_scope()) {}

// Letting each node destroy the next would take a stack frame for every op in the history.
Node::~Node() {
  if (dying_edges != nullptr) {
    for (Edge& edge : edges) {
      if (edge.node) dying_edges->push_back(std::move(edge));
    }
    return;
  }
  const Override outermost(dying_edges, &edges);
  while (!edges.empty()) {
    const Edge last = std::move(edges.back());
    edges.pop_back();
  }
}

SavedTensor::SavedTensor(const Tensor& tensor) {
  if (!tensor.defined()) return;
  data_ = tensor.detach();
  version_ = tensor.storage()->version();
}

Tensor SavedTensor::unpack(std::string_view op, const Edge& history) const {
  if (!defined()) return {};
  check(data_.storage()->version() == version_,
        "backward: a {} tensor of shape {} that the gradient of {} needs was overwritten after the forward pass; use "
        "the out-of-place op, or clone() the tensor first",
        data_.dtype(), data_.shape(), op);
  if (!history.node || !is_grad_enabled()) return data_;
  Tensor tensor = data_.detach();
  TensorImpl::of(tensor).history = history;
  TensorImpl::of(tensor).requires_grad = true;
  return tensor;
}

void refuse_second_pass(std::string_view op) {
  fail(
      "backward: this is a second pass through {}, whose saved tensors the first has freed; give the first "
      "retain_graph, or detach() what carries over from one step to the next",
      op);
}

std::vector<Edge> edges_of(std::span<const Tensor> tensors) {
  std::vector<Edge> edges;
  edges.reserve(tensors.size());
  for (const Tensor& tensor : tensors) edges.push_back(edge_of(tensor));
  return edges;
}

void add_output(const std::shared_ptr<Node>& node, const Tensor& tensor, bool differentiable) {
  TensorImpl& impl = TensorImpl::of(tensor);
  node->outputs.push_back({impl.spec});
  if (!differentiable || !is_floating_point(impl.spec.dtype)) return;
  impl.history = {node, static_cast<std::uint32_t>(node->outputs.size() - 1)};
  impl.requires_grad = true;
  impl.is_cut_off = false;
}

}  // namespace wick::autograd
