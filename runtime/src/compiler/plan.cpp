#include <wick/autocast.h>
#include <wick/internal/check.h>
#include <wick/parallel.h>
#include <wick/plan.h>

#include <algorithm>
#include <optional>

#include "../execute.h"
#include "passes.h"
#include "program.h"
#include "trace.h"

namespace wick {
namespace {

using compiler::Buffer;
using compiler::Graph;
using compiler::Node;

/// The one device on which the graph computes, if there is just one.
std::optional<Device> only_device(const Graph& graph) {
  std::optional<Device> device;
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.kind == Buffer::Kind::constant) continue;
    if (buffer.device.is_meta() || buffer.device != device.value_or(buffer.device)) return std::nullopt;
    device = buffer.device;
  }
  return device.value_or(Device::cpu());
}

PlanStep describe(const Node& node, const Kernel& kernel) {
  PlanStep step{std::string(node.op->name), kernel.algorithm(), {}, node.outputs[0].spec.shape, node.flops};
  std::size_t own_inputs = node.inputs.size();
  for (const EpilogueStep& fused : node.epilogue) {
    step.ops += fmt::format("+{}", fused.op->name);
    own_inputs -=
        fused.operands.size() - std::count(fused.operands.begin(), fused.operands.end(), EpilogueStep::kResult);
  }
  for (std::size_t i = 0; i < own_inputs; ++i) {
    if (node.inputs[i].defined()) step.input_shapes.push_back(node.inputs[i].spec.shape);
  }
  return step;
}

bool fits(const Tensor& tensor, const std::optional<TensorSpec>& spec) {
  if (!tensor.defined() || !spec) return !tensor.defined() && !spec;
  return tensor.has_data() && tensor.device() == spec->device && tensor.spec().same_layout(*spec);
}

}  // namespace

struct Plan::State {
  int threads = get_num_threads();
  AutocastState autocast = autocast_state();
  TensorTree input_structure;
  TensorTree output_structure;
  std::vector<std::optional<TensorSpec>> input_specs;
  std::vector<TensorSpec> output_specs;
  std::vector<compiler::Dependency> dependencies;
  std::string obstacle;
  std::vector<PlanStep> steps;
  std::optional<compiler::Program> program;

  bool inputs_fit(std::span<const Tensor> inputs) const {
    return std::equal(inputs.begin(), inputs.end(), input_specs.begin(), input_specs.end(), fits);
  }

  std::vector<Tensor> new_outputs() const { return {output_specs.begin(), output_specs.end()}; }

  void replay(const Plan& plan, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
              std::span<double> seconds = {}) const {
    check(plan.replayable(), "the function cannot be replayed: {}", obstacle);
    check(plan.is_current(), "the plan is out of date: a tensor that it was built from has changed; build it again");
    check(inputs_fit(inputs), "the plan was built for inputs of other shapes, strides, dtypes or devices");
    check(std::equal(outputs.begin(), outputs.end(), output_specs.begin(), output_specs.end(), fits),
          "the outputs are not laid out as the plan's output_specs() are");
    for (const Tensor& output : outputs) {
      const auto collides = [&](const Tensor& other) {
        return &other != &output && other.defined() && overlap(output, other);
      };
      check(std::none_of(inputs.begin(), inputs.end(), collides) &&
                std::none_of(outputs.begin(), outputs.end(), collides),
            "a plan's outputs must not overlap its inputs or each other");
      check(!output.storage()->is_read_only(), "a plan's output is a read-only copy made by view()");
    }
    program->run(inputs, outputs, seconds);
    for (const Tensor& output : outputs) output.storage()->mark_written();
  }
};

Plan::Plan(const TensorFunction& function, const TensorTree& example) : state_(std::make_unique<State>()) {
  State& state = *state_;
  for (const Tensor& input : example.leaves()) {
    state.input_specs.push_back(input.defined() ? std::optional(input.spec()) : std::nullopt);
  }
  state.input_structure = example.with_leaves(std::vector<Tensor>(state.input_specs.size()));

  compiler::Trace trace = compiler::trace(function, example);
  Graph& graph = trace.graph;
  state.dependencies = std::move(trace.dependencies);
  state.obstacle = std::move(trace.obstacle);
  const std::optional<Device> device = only_device(graph);
  if (replayable() && !device) state.obstacle = "it does not compute on exactly one device";
  if (!replayable()) return;

  remove_dead_nodes(graph);
  fuse_epilogues(graph, state.threads);
  state.program.emplace(graph, *device, state.threads);
  state.output_structure = graph.output_structure;
  for (const compiler::Value& output : graph.outputs) state.output_specs.push_back(output.spec);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i)
    state.steps.push_back(describe(graph.nodes[i], state.program->kernel(i)));
}

Plan::~Plan() = default;

const std::string& Plan::obstacle() const { return state_->obstacle; }
const std::vector<TensorSpec>& Plan::output_specs() const { return state_->output_specs; }
const std::vector<PlanStep>& Plan::steps() const { return state_->steps; }
std::int64_t Plan::arena_bytes() const { return state_->program ? state_->program->arena_bytes() : 0; }

bool Plan::is_current() const {
  return std::all_of(state_->dependencies.begin(), state_->dependencies.end(), [](const compiler::Dependency& seen) {
    const std::shared_ptr<Storage> storage = seen.storage.lock();
    return storage && storage->version() == seen.version;
  });
}

bool Plan::matches(const TensorTree& inputs) const {
  return state_->threads == get_num_threads() && state_->autocast == autocast_state() &&
         inputs.same_structure(state_->input_structure) && state_->inputs_fit(inputs.leaves());
}

TensorTree Plan::run(const TensorTree& inputs) const {
  check(inputs.same_structure(state_->input_structure), "the plan was built for inputs of other names or nesting");
  const std::vector<Tensor> outputs = state_->new_outputs();
  state_->replay(*this, inputs.leaves(), outputs);
  return state_->output_structure.with_leaves(outputs);
}

void Plan::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  state_->replay(*this, inputs, outputs);
}

std::vector<double> Plan::time_steps(const TensorTree& inputs) const {
  std::vector<double> seconds(state_->steps.size());
  state_->replay(*this, inputs.leaves(), state_->new_outputs(), seconds);
  return seconds;
}

}  // namespace wick
