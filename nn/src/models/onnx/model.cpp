#include <fmt/format.h>
#include <wick/autocast.h>
#include <wick/dispatch.h>
#include <wick/nn/models/onnx.h>

#include "graph.h"

namespace wick::nn {
namespace {

using onnx::Slot;

constexpr std::int64_t kUsualSide = 224;
constexpr std::int64_t kUsualLength = 128;

struct Step {
  std::string name;
  onnx::Function function;
  std::vector<Slot> inputs{};
  std::vector<Slot> outputs{};
  bool is_fixed = false;
  std::vector<int> last_uses{};
};

/// A size that may vary is taken for a batch, for channels, for a side of an image or for a length.
InputSpec usual_input(const onnx::Input& input, DType file_dtype) {
  InputSpec spec{input.name, input.shape.value_or(Shape{-1}), input.dtype == file_dtype ? DType::f32 : input.dtype};
  for (std::size_t d = 0; d < spec.shape.size(); ++d) {
    if (spec.shape[d] >= 0) spec.fixed_dims.push_back(static_cast<std::int64_t>(d));
    const std::int64_t of_image = d == 1 && spec.shape.back() != 3 ? 3 : kUsualSide;
    if (spec.shape[d] < 0) spec.shape[d] = d == 0 ? 1 : spec.shape.size() == 4 ? of_image : kUsualLength;
  }
  return spec;
}

Tensor checked_input(const onnx::Input& input, const Tensor& given, const onnx::Placement& placement) {
  check(given.defined(), "the input '{:.200}' is undefined", input.name);
  // Converting raw pixels would silently skip their normalisation.
  check(is_floating_point(given.dtype()) == is_floating_point(input.dtype),
        "the input '{:.200}' holds {}, but the model takes {}", input.name, given.dtype(), input.dtype);
  const auto fits = [](std::int64_t declared, std::int64_t size) { return declared < 0 || declared == size; };
  const Shape& wanted = input.shape.value_or(given.shape());
  check(std::equal(wanted.begin(), wanted.end(), given.shape().begin(), given.shape().end(), fits),
        "the input '{:.200}' has shape {}, but the model was exported for {}, where only -1 may vary", input.name,
        given.shape(), wanted);
  return given.to(placement.converted(input.dtype));
}

}  // namespace

struct OnnxModel::Program {
  struct Weight {
    std::string name;
    Role role;
    int slot;
  };

  onnx::Model source;
  std::optional<DType> file_dtype;
  std::vector<Tensor> constants;  ///< by slot, of which the inputs have the first
  std::vector<Weight> weights;
  std::vector<Step> steps;
  std::vector<Slot> outputs;

  /// Lets each value go once nothing needs it.
  void find_last_uses() {
    std::vector<bool> is_needed(constants.size());
    for (const Slot& output : outputs) is_needed[output.index] = true;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      for (const auto* slots : {&step->outputs, &step->inputs}) {
        for (const Slot& slot : *slots) {
          if (slot.index < 0 || is_needed[slot.index]) continue;
          is_needed[slot.index] = true;
          step->last_uses.push_back(slot.index);
        }
      }
    }
  }
};

OnnxModel::OnnxModel(onnx::Model model) {
  absorb_constants(model);
  sort_nodes(model.nodes);
  validate(model);
  remove_dead_nodes(model.nodes, model.outputs);
  const auto roles = find_weights(model);
  const onnx::Names fixed = find_fixed_values(model, roles);
  for (const auto& [name, tensor] : model.initializers)
    check(tensor.has_data() || roles.contains(name), "damaged: the constant '{:.200}' has no data", name);
  std::vector<onnx::Node> nodes = recognise_patterns(model, fixed);
  remove_dead_nodes(nodes, model.outputs);

  const auto program = std::make_shared<Program>();
  std::unordered_map<std::string, int> indices{{"", -1}};
  const auto slot_of = [&](const std::string& name) {
    return Slot{indices.try_emplace(name, static_cast<int>(indices.size()) - 1).first->second, fixed.contains(name)};
  };
  for (const onnx::Input& input : model.inputs) slot_of(input.name);
  for (const onnx::Node& node : nodes) {
    onnx::Settings settings(node, model.opset);
    settings.is_from_pytorch = model.producer == "pytorch";
    Step& step = program->steps.emplace_back(
        Step{node.name.empty() ? node.outputs[0] : node.name, onnx::operators().at(node.type).prepare(settings)});
    for (const std::string& name : node.inputs) step.inputs.push_back(slot_of(name));
    for (const std::string& name : node.outputs) step.is_fixed |= step.outputs.emplace_back(slot_of(name)).is_fixed;
  }
  for (const std::string& name : model.outputs) program->outputs.push_back(slot_of(name));
  program->constants.resize(indices.size());
  for (const auto& [name, tensor] : std::exchange(model.initializers, {})) {
    const auto role = roles.find(name);
    const int slot = indices.contains(name) ? indices.at(name) : -1;
    if (role == roles.end() || slot < 0) {
      model.initializers.set(name, role == roles.end() ? tensor : tensor.to(Device::meta()));
      if (slot >= 0) program->constants[slot] = tensor;
      continue;
    }
    program->weights.push_back({name, role->second, slot});
    if (!program->file_dtype) program->file_dtype = tensor.dtype();
    weights_.push_back(tensor.detach().requires_grad_(role->second == Role::parameter));
    model.initializers.set(name, tensor.to(Device::meta()));
  }
  program->find_last_uses();

  marker_ = empty({0}, {program->file_dtype.value_or(DType::f32), Device::cpu()});
  for (const onnx::Input& input : model.inputs) input_specs.push_back(usual_input(input, marker_.dtype()));
  attributes[kOutputsAttribute] = model.outputs;
  program->source = std::move(model);
  program_ = program;
}

TensorTree OnnxModel::forward(const TensorTree& inputs) const {
  const Program& program = *program_;
  const std::vector<onnx::Input>& expected = program.source.inputs;
  const onnx::Placement placement{marker_.device(), program.file_dtype.value_or(DType::f32), marker_.dtype()};
  const std::vector<Tensor> given = inputs.leaves();
  check(given.size() == expected.size(), "the model takes {} input(s), not {}", expected.size(), given.size());
  std::vector<Tensor> values = program.constants;
  for (std::size_t i = 0; i < given.size(); ++i)
    values[i] =
        checked_input(expected[i], inputs.names().empty() ? given[i] : inputs.at(expected[i].name).tensor(), placement);
  for (std::size_t i = 0; i < weights_.size(); ++i) values[program.weights[i].slot] = weights_[i];

  const AutocastState callers = autocast_state();
  for (const Step& step : program.steps) {
    const Autocast mixed(step.is_fixed ? AutocastState{} : callers);
    std::optional<RecordFunction> scope;
    if (Mode::any_watches_scopes()) scope.emplace(step.name);
    try {
      std::vector<Tensor> results = step.function({values, step.inputs, step.is_fixed ? nullptr : &placement}).tensors;
      check(results.size() >= step.outputs.size(), "it gives {} results, not {}", results.size(), step.outputs.size());
      for (std::size_t i = 0; i < step.outputs.size(); ++i) {
        if (step.outputs[i].index >= 0) values[step.outputs[i].index] = std::move(results[i]);
      }
    } catch (const Error& error) {
      if (typeid(error) != typeid(Error)) throw;
      fail("node '{:.200}': {}", step.name, error.what());
    }
    for (const int index : step.last_uses) values[index] = {};
  }

  std::vector<std::pair<std::string, TensorTree>> results;
  for (const Slot& slot : program.outputs) {
    const Tensor& value = values[slot.index];
    // A constant stays the model's own.
    results.emplace_back(
        program.source.outputs[results.size()],
        slot.is_fixed ? value.clone().to(placement.device, placement.converted(value.dtype())) : value);
  }
  return results.size() == 1 ? results[0].second : TensorTree::named(results);
}

void OnnxModel::members(Members& members) {
  for (std::size_t i = 0; i < weights_.size(); ++i)
    members.buffer(program_->weights[i].name, weights_[i], program_->weights[i].role);
  members.buffer("", marker_, Role::transient_buffer);
}

std::string OnnxModel::extra_repr() const {
  return fmt::format("opset={}, nodes={}", source().opset, source().nodes.size());
}

const onnx::Model& OnnxModel::source() const { return program_->source; }

std::vector<std::string> OnnxModel::operators() {
  std::vector<std::string> types{"Constant"};
  for (const auto& [type, definition] : onnx::operators()) {
    if (!type.starts_with("wick.")) types.push_back(type);
  }
  std::sort(types.begin(), types.end());
  return types;
}

}  // namespace wick::nn
