#include "engine.h"

#include <wick/autograd.h>
#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/ops/factories.h>
#include <wick/ops/pointwise.h>
#include <wick/ops/reduction.h>

#include <algorithm>
#include <unordered_map>

#include "../thread_state.h"

namespace wick::autograd {
namespace {

bool can_overwrite(const Tensor& tensor) { return !is_grad_enabled() && TensorImpl::is_exclusive(tensor); }

/// Undoes the broadcasting and conversion that an op applied to an input described by `spec`.
Tensor fitted(Tensor grad, const TensorSpec& spec) {
  if (grad.shape() != spec.shape) grad = sum_to_size(grad, spec.shape);
  return grad.to(grad.device().is_meta() ? grad.device() : spec.device, spec.dtype);
}

void add_to(Tensor& total, const TensorSpec& spec, Contribution contribution) {
  if (contribution.part != nullptr) {
    if (!total.defined()) {
      total = Tensor(spec.packed()).zero_();
    } else if (!can_overwrite(total)) {
      total = total.clone();
    }
    call_op(*contribution.part, {total}, *contribution.part_attributes) += contribution.value;
    return;
  }
  Tensor value = fitted(std::move(contribution.value), spec);
  if (total.defined() && !can_overwrite(total)) std::swap(total, value);
  if (!total.defined()) {
    total = std::move(value);
  } else if (can_overwrite(total)) {
    total += value;
  } else {
    total = total + value;
  }
}

void run_hooks(const Node::Output& output, Tensor& grad) {
  const auto hooks = output.hooks;  // a hook may add another
  for (const auto& hook : hooks) {
    const Tensor replacement = hook->removed || !hook->function ? Tensor() : hook->function(grad);
    if (!replacement.defined()) continue;
    check(replacement.shape() == grad.shape(), "backward: a hook turned a gradient of shape {} into one of shape {}",
          grad.shape(), replacement.shape());
    grad = replacement.to(grad.device(), grad.dtype());
  }
}

/// `grad` in memory of its own and in its tensor's layout, which lets an optimizer read both in step.
Tensor private_copy(const Tensor& grad, const TensorSpec& spec) {
  TensorSpec layout = spec.packed();
  layout.device = grad.device();
  if (!can_overwrite(grad) || !grad.spec().same_layout(layout)) return Tensor(layout).copy_(grad);
  return grad.base().defined() ? grad.detach() : grad;
}

void retain(const Node::Output& output, const Tensor& grad) {
  const std::shared_ptr<GradientCell> cell = output.retained.lock();
  if (!cell) return;
  const std::lock_guard lock(cell->mutex);
  if (!cell->value.defined()) {
    cell->value = private_copy(grad, output.spec);
  } else if (is_grad_enabled()) {
    cell->value = cell->value + grad;
  } else {
    cell->value += grad;
  }
}

void announce_accumulation(const Node::Output& output) {
  const auto hooks = output.hooks;
  for (const auto& hook : hooks) {
    if (hook->after_accumulation && !hook->removed && !output.retained.expired()) hook->after_accumulation();
  }
}

/// Of this thread's outermost `backward`.
constinit thread_local std::vector<std::function<void()>>* callbacks = nullptr;

class Engine {
 public:
  explicit Engine(const Pass& pass) : pass_(pass), results_(pass.targets.size()) {
    for (std::size_t i = 0; i < pass.targets.size(); ++i) states_[pass.targets[i].node.get()].targets.push_back(i);
    discover();
    prune();
  }

  std::vector<Tensor> run() {
    for (std::size_t i = 0; i < pass_.roots.size(); ++i) deliver(pass_.roots[i], {pass_.root_grads[i]});
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) visit(**node);
    return std::move(results_);
  }

 private:
  struct State {
    std::vector<Tensor> grads;
    std::vector<std::size_t> targets;
    std::size_t waiting = 0;  ///< edges that have yet to deliver
    bool is_seen = false;
    bool is_wanted = false;
    bool runs = false;
  };

  bool is_boundary(const State& state) const { return pass_.stops_at_targets && !state.targets.empty(); }

  void discover() {
    const auto add = [&](const Edge& edge) {
      if (edge.node && !std::exchange(states_[edge.node.get()].is_seen, true)) order_.push_back(edge.node.get());
    };
    for (const Edge& root : pass_.roots) add(root);
    for (std::size_t next = 0; next < order_.size();) {
      Node* const node = order_[next++];
      if (!is_boundary(states_[node])) std::for_each(node->edges.begin(), node->edges.end(), add);
    }
    std::sort(order_.begin(), order_.end(), [](const Node* a, const Node* b) { return a->sequence < b->sequence; });
  }

  /// Finds the nodes that lead to a wanted gradient. A freed one fails here, before any gradient has changed.
  void prune() {
    for (Node* node : order_) {
      State& state = states_[node];
      for (const Edge& edge : node->edges) {
        if (is_boundary(state) || !is_wanted(edge)) continue;
        state.runs = true;
        ++states_[edge.node.get()].waiting;
      }
      state.is_wanted = state.runs || !state.targets.empty() || pass_.targets.empty();
      if (state.runs) node->check_not_released();
    }
  }

  bool is_wanted(const Edge& edge) { return edge.node && states_[edge.node.get()].is_wanted; }

  void deliver(const Edge& edge, Contribution contribution) {
    State& state = states_[edge.node.get()];
    if (!state.is_wanted || !contribution.value.defined()) return;
    state.grads.resize(edge.node->outputs.size());
    add_to(state.grads[edge.output], edge.node->outputs[edge.output].spec, std::move(contribution));
  }

  void visit(Node& node) {
    State& state = states_[&node];
    Step step{.grads = std::exchange(state.grads, {})};
    if (step.grads.empty()) return;
    for (std::size_t i = 0; i < step.grads.size() && !is_boundary(state); ++i) {
      Tensor& grad = step.grads[i];
      if (!grad.defined()) continue;
      run_hooks(node.outputs[i], grad);
      if (!pass_.targets.empty()) continue;
      retain(node.outputs[i], state.runs ? Tensor(grad) : std::move(grad));
      announce_accumulation(node.outputs[i]);
    }
    for (const std::size_t target : state.targets) results_[target] = step.grads[pass_.targets[target].output];
    if (!state.runs) return;

    for (const Edge& edge : node.edges) step.needs.push_back(is_wanted(edge));
    step.results.resize(node.edges.size());
    {
      const Override as_recorded(thread_state.scope, node.scope ? node.scope.get() : thread_state.scope);
      node.apply(step);
    }
    step.grads.clear();
    if (!pass_.retain_graph && !pass_.create_graph) node.release();
    for (std::size_t i = 0; i < node.edges.size(); ++i) {
      if (!step.needs[i]) continue;
      const Edge& edge = node.edges[i];
      deliver(edge, std::move(step.results[i]));
      // A parameter's turn comes as soon as its gradient is whole, while that is still in the cache.
      if (--states_[edge.node.get()].waiting == 0 && edge.node->is_leaf()) visit(*edge.node);
    }
  }

  const Pass& pass_;
  std::unordered_map<const Node*, State> states_;
  std::vector<Node*> order_;  ///< oldest first
  std::vector<Tensor> results_;
};

std::vector<Edge> required_edges(std::string_view op, std::string_view role, const std::vector<Tensor>& tensors) {
  check(!tensors.empty(), "{}: the list of {}s is empty", op, role);
  for (const Tensor& tensor : tensors) {
    check(tensor.requires_grad(),
          "{}: an {} of shape {} does not require gradients: it depends on no tensor that does, or was detached or "
          "computed inside a NoGrad scope",
          op, role, tensor.shape());
  }
  return edges_of(tensors);
}

std::vector<Tensor> root_grads(std::string_view op, const std::vector<Tensor>& outputs, std::vector<Tensor> grads) {
  check(grads.empty() || grads.size() == outputs.size(), "{}: there are {} outputs but {} gradients for them", op,
        outputs.size(), grads.size());
  grads.resize(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    check(grads[i].defined() || output.numel() == 1,
          "{}: the output has shape {}, not one element; reduce it with sum() or mean(), or give its gradient", op,
          output.shape());
    if (!grads[i].defined()) grads[i] = ones_like(output);
    check(grads[i].shape() == output.shape(), "{}: a gradient of shape {} does not fit an output of shape {}", op,
          grads[i].shape(), output.shape());
  }
  return grads;
}

}  // namespace

std::vector<Tensor> run(const Pass& pass) {
  const GradMode mode(pass.create_graph);
  const Autocast as_recorded{AutocastState{}};
  const Override training(thread_state.training, true);
  return Engine(pass).run();
}

void backward(const std::vector<Tensor>& outputs, const std::vector<Tensor>& grad_outputs,
              const BackwardOptions& options) {
  const std::vector<Edge> roots = required_edges("backward", "output", outputs);
  std::vector<std::function<void()>> queued;
  {
    const Override outermost(callbacks, callbacks != nullptr ? callbacks : &queued);
    run({.roots = roots,
         .root_grads = root_grads("backward", outputs, grad_outputs),
         .retain_graph = options.retain_graph,
         .create_graph = options.create_graph});
  }
  for (const std::function<void()>& callback : queued) callback();
}

bool queue_callback(std::function<void()> callback) {
  if (callbacks != nullptr) callbacks->push_back(std::move(callback));
  return callbacks != nullptr;
}

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& grad_outputs, const GradOptions& options) {
  const std::vector<Edge> roots = required_edges("grad", "output", outputs);
  const std::vector<Edge> targets = required_edges("grad", "input", inputs);
  std::vector<Tensor> grads = run({.roots = roots,
                                   .root_grads = root_grads("grad", outputs, grad_outputs),
                                   .targets = targets,
                                   .retain_graph = options.retain_graph,
                                   .create_graph = options.create_graph});
  for (std::size_t i = 0; i < grads.size(); ++i) {
    check(grads[i].defined() || options.allow_unused,
          "grad: the outputs do not depend on input {}; set allow_unused if that is intended", i);
    // Two inputs may have received the very same tensor, or an expanded one.
    if (grads[i].defined() && !TensorImpl::is_exclusive(grads[i])) {
      const GradMode mode(options.create_graph);
      grads[i] = grads[i].clone();
    }
  }
  return grads;
}

}  // namespace wick::autograd
