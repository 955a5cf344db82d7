#include <wick/backward.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/ops/factories.h>

#include <algorithm>

#include "../execute.h"
#include "../thread_state.h"
#include "node.h"

namespace wick::autograd {

/// One call of an op.
class OpNode final : public Node {
 public:
  /// Made before the op runs, since an in-place call may destroy an input that the gradient reads.
  explicit OpNode(const OpCall& call) : Node(edges_of(call.inputs)), op_(call.op), attributes_(call.attributes) {
    const auto wanted = std::count_if(edges.begin(), edges.end(), [](const Edge& edge) { return edge.node; });
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      const Tensor& input = call.inputs[i];
      const bool others_want = wanted > (edges[i].node ? 1 : 0);
      if (!input.defined() || !(op_.keeps.inputs.contains(i) || (op_.keeps.factors.contains(i) && others_want)))
        continue;
      const NoGrad no_grad;
      keep(i, call.in_place() && input.storage() == call.destinations[0].storage() ? input.clone() : input);
    }
    if (edges.empty()) edges.emplace_back();  // only a leaf has none
  }

  void keep_outputs(const OpOutputs& results) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (op_.keeps.outputs.contains(i)) keep(edges.size() + i, results[i]);
    }
  }

  void apply(Step& step) override {
    check(op_.gradient != nullptr, "backward: the op {} has no gradient", op_.name);
    Backward backward(*this, step);
    op_.gradient(backward);
  }

  void release() override {
    is_released_ = is_released_ || !saved_.empty();
    saved_ = {};
  }

  void check_not_released() const override {
    if (is_released_) refuse_second_pass(op_.name);
  }

 private:
  friend class wick::Backward;

  void keep(std::size_t slot, const Tensor& tensor) {
    saved_.resize(slot + 1);
    saved_[slot] = SavedTensor(tensor);
  }

  Tensor unpack(std::size_t slot, const Edge& history) const {
    return slot < saved_.size() ? saved_[slot].unpack(op_.name, history) : Tensor();
  }

  const Op& op_;
  std::any attributes_;
  std::vector<SavedTensor> saved_;  ///< by input, then by output
  bool is_released_ = false;
};

OpOutputs record(const OpCall& call) {
  if (call.op.gradient == nullptr && call.op.decompose != nullptr) {
    infer_outputs(call);  // the parts rely on its checks
    return run_parts(call);
  }
  if (call.in_place()) {
    check(call.destinations.size() == 1, "{}: the op has no gradient; call it inside a NoGrad scope", call.op.name);
    check_rewritable(call.op.name, call.destinations[0]);
  }
  const auto node = std::make_shared<OpNode>(call);
  OpOutputs results = [&] {
    const NoGrad no_grad;
    const Override training(thread_state.training, true);
    return dispatch(call);
  }();
  node->keep_outputs(results);
  if (!call.in_place()) {
    for (std::size_t i = 0; i < results.size(); ++i) add_output(node, results[i], !call.op.by_products.contains(i));
  } else if (is_floating_point(results[0].dtype())) {
    node->outputs.push_back({results[0].spec()});
    rewrite_history(results[0], {node, 0});
  }
  return results;
}

}  // namespace wick::autograd

namespace wick {

const Tensor& Backward::grad(std::size_t output) const {
  Tensor& gradient = step_.grads[output];
  if (!gradient.defined()) gradient = Tensor(node_.outputs[output].spec.packed()).zero_();
  return gradient;
}

Tensor Backward::input(std::size_t position) const { return node_.unpack(position, node_.edges[position]); }

Tensor Backward::output(std::size_t position) const {
  const bool has_history = is_grad_enabled() && !node_.op_.by_products.contains(position);
  return node_.unpack(node_.edges.size() + position,
                      {has_history ? node_.shared_from_this() : nullptr, static_cast<std::uint32_t>(position)});
}

bool Backward::needs(std::size_t input) const { return input < step_.needs.size() && step_.needs[input]; }
const std::any& Backward::attributes() const { return node_.attributes_; }

const TensorSpec& Backward::input_spec(std::size_t position) const {
  check(needs(position), "{}: input {} needs no gradient, so nothing is known of it", node_.op_.name, position);
  const autograd::Edge& edge = node_.edges[position];
  return edge.node->outputs[edge.output].spec;
}

void Backward::set(std::size_t input, Tensor gradient) {
  if (needs(input)) step_.results[input] = {std::move(gradient)};
}

void Backward::add_to_viewed_part() { step_.results[0] = {grad(), &node_.op_, &node_.attributes_}; }

Tensor Backward::consume_grad(const Op& op, std::initializer_list<Tensor> others) {
  const bool is_free = !is_grad_enabled() && TensorImpl::is_exclusive(grad());
  FixedVector<Tensor, kMaxInputs> inputs{grad()};
  for (const Tensor& other : others) inputs.push_back(other);
  const bool fits = grad().spec().same_layout(node_.outputs[0].spec);
  return dispatch({op, inputs, {}, {&grad(), is_free && fits ? 1U : 0U}})[0];
}

}  // namespace wick
