#include <wick/autocast.h>
#include <wick/cuda.h>
#include <wick/determinism.h>
#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/parallel.h>
#include <wick/plan.h>

#include <algorithm>
#include <optional>

#include "../execute.h"
#include "autotune.h"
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
  PlanStep step{.ops = std::string(node.op->name),
                .algorithm = kernel.algorithm(),
                .output_shape = node.outputs[0].spec.shape,
                .flops = node.flops,
                .scope = node.scope};
  for (const compiler::Value& output : node.outputs)
    step.output_bytes += output.spec.numel() * size_of(output.spec.dtype);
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

bool has_layout(const Tensor& tensor, const std::optional<TensorSpec>& spec) {
  if (!tensor.defined() || !spec) return !tensor.defined() && !spec;
  return tensor.device() == spec->device && tensor.spec().same_layout(*spec);
}

bool fits(const Tensor& tensor, const std::optional<TensorSpec>& spec) {
  return has_layout(tensor, spec) && (!spec || tensor.has_data());
}

}  // namespace

struct Plan::State {
  int threads = get_num_threads();
  AutocastState autocast = autocast_state();
  bool deterministic = are_deterministic_algorithms_enabled();
  bool tf32 = cuda::is_tf32_allowed();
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
};

Plan::Plan(const TensorFunction& function, const TensorTree& example, const PlanOptions& options)
    : state_(std::make_unique<State>()) {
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
  fuse_attention(graph);
  fuse_epilogues(graph, state.threads);
  fuse_residual_norms(graph);
  mix_before_enlarging(graph);
  join_in_place(graph);
  const bool tunes = options.autotune && !state.deterministic && state.inputs_fit(example.leaves());
  if (tunes) autotune(graph, *device, state.threads, example.leaves());
  state.program.emplace(graph, *device, state.threads);
  for (const Buffer& buffer : graph.buffers) {
    if (tunes && buffer.constant) buffer.constant->drop_unused_derived();  // what the losers packed
  }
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
  const std::vector<Tensor> leaves = inputs.leaves();
  return state_->threads == get_num_threads() && state_->autocast == autocast_state() &&
         state_->deterministic == are_deterministic_algorithms_enabled() && state_->tf32 == cuda::is_tf32_allowed() &&
         inputs.same_structure(state_->input_structure) &&
         std::equal(leaves.begin(), leaves.end(), state_->input_specs.begin(), has_layout);
}

void Plan::replay(std::span<const Tensor> inputs, std::span<const Tensor> outputs, std::span<double> seconds) const {
  const State& state = *state_;
  check(replayable(), "the function cannot be replayed: {}", state.obstacle);
  check(is_current(), "the plan is out of date: a tensor that it was built from has changed; build it again");
  check(state.inputs_fit(inputs), "the plan was built for inputs of other shapes, strides, dtypes or devices");
  check(std::equal(outputs.begin(), outputs.end(), state.output_specs.begin(), state.output_specs.end(), fits),
        "the outputs are not laid out as the plan's output_specs() are");
  for (const Tensor& output : outputs) {
    const auto collides = [&](const Tensor& other) {
      return &other != &output && other.defined() && overlap(output, other);
    };
    check(
        std::none_of(inputs.begin(), inputs.end(), collides) && std::none_of(outputs.begin(), outputs.end(), collides),
        "a plan's outputs must not overlap its inputs or each other");
    check(!output.storage()->is_read_only(), "a plan's output is a read-only copy made by view()");
  }
  std::vector<double> for_modes(Mode::any_active() && seconds.empty() ? state.steps.size() : 0);
  if (seconds.empty()) seconds = for_modes;
  state.program->run(inputs, outputs, seconds);
  for (const Tensor& output : outputs) output.storage()->mark_written();
  if (Mode::any_active()) Mode::for_each([&](Mode& mode) { mode.on_replay(*this, seconds); });
}

TensorTree Plan::run(const TensorTree& inputs) const {
  check(inputs.same_structure(state_->input_structure), "the plan was built for inputs of other names or nesting");
  const std::vector<Tensor> outputs = state_->new_outputs();
  replay(inputs.leaves(), outputs);
  return state_->output_structure.with_leaves(outputs);
}

void Plan::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const { replay(inputs, outputs); }

std::vector<double> Plan::time_steps(const TensorTree& inputs) const {
  std::vector<double> seconds(state_->steps.size());
  replay(inputs.leaves(), state_->new_outputs(), seconds);
  return seconds;
}

}  // namespace wick
