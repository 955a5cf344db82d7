#include <wick/autocast.h>
#include <wick/autograd.h>
#include <wick/ops/random.h>

#include <set>

#include "engine.h"

namespace wick::autograd {
namespace {

using Segment = std::function<Tensor(const std::vector<Tensor>&)>;

/// The edges by which the nodes that are younger than `start` reach older ones.
std::vector<Edge> boundary_of(const Edge& result, std::uint64_t start) {
  std::vector<Edge> boundary;
  std::set<std::pair<const Node*, std::uint32_t>> seen;
  for (std::vector<const Edge*> open{&result}; !open.empty();) {
    const Edge& edge = *open.back();
    open.pop_back();
    if (!edge.node || !seen.emplace(edge.node.get(), edge.output).second) continue;
    if (edge.node->sequence < start) {
      boundary.push_back(edge);
      continue;
    }
    for (const Edge& next : edge.node->edges) open.push_back(&next);
  }
  return boundary;
}

/// What a segment's result depends on, besides parameters.
struct Circumstances {
  std::vector<Edge> histories;
  std::vector<SavedTensor> inputs{};
  Generator::Position random = default_generator().position();
  AutocastState autocast = autocast_state();
};

class CheckpointNode final : public Node {
 public:
  CheckpointNode(std::vector<Edge> boundary, Segment segment, Circumstances circumstances)
      : Node(std::move(boundary)), segment_(std::move(segment)), circumstances_(std::move(circumstances)) {}

  void apply(Step& step) override {
    const Edge root = edge_of(recompute());
    std::vector<Tensor> grads = run({.roots = {&root, 1},
                                     .root_grads = step.grads,
                                     .targets = edges,
                                     .stops_at_targets = true,
                                     .create_graph = is_grad_enabled()});
    for (std::size_t i = 0; i < grads.size(); ++i) step.results[i].value = std::move(grads[i]);
  }

  void release() override {
    segment_ = nullptr;
    circumstances_.inputs = {};
  }

  void check_not_released() const override {
    if (!segment_) refuse_second_pass("checkpoint");
  }

 private:
  Tensor recompute() const {
    const GradMode recording(true);
    const Autocast autocast(circumstances_.autocast);
    Generator replay;
    replay.seek(circumstances_.random);
    const DefaultGenerator same_numbers(replay);
    std::vector<Tensor> inputs;
    for (std::size_t i = 0; i < circumstances_.inputs.size(); ++i) {
      inputs.push_back(circumstances_.inputs[i].unpack("checkpoint", circumstances_.histories[i]));
    }
    return segment_(inputs);
  }

  Segment segment_;
  Circumstances circumstances_;
};

}  // namespace

Tensor checkpoint(Segment function, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return function(inputs);
  Circumstances circumstances{edges_of(inputs)};
  for (const Tensor& input : inputs) circumstances.inputs.emplace_back(input);
  const std::uint64_t start = Node().sequence;

  // Recording the segment, only to drop the record, is what finds the parameters that it uses.
  Tensor recorded = function(inputs);
  std::vector<Edge> boundary = boundary_of(edge_of(recorded), start);
  const bool is_own = std::none_of(inputs.begin(), inputs.end(), [&](const Tensor& input) {
    return input.defined() && input.storage() == recorded.storage();
  });
  if (boundary.empty() || !is_own) return recorded;
  Tensor result = recorded.detach();
  add_output(std::make_shared<CheckpointNode>(std::move(boundary), std::move(function), std::move(circumstances)),
             result);
  return result;
}

}  // namespace wick::autograd
