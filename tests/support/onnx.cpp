#include "onnx.h"

namespace wick::test {
namespace {

void check_outputs(const TensorTree& outputs, const std::string& set, Device device) {
  REQUIRE(!outputs.names().empty());
  for (const std::string& name : outputs.names()) {
    const std::string key = set + "/" += name;
    INFO(key);
    const Tensor& actual = outputs.at(name).tensor();
    const Tensor expected = onnx_expected(key);
    CHECK((actual.dtype() == expected.dtype() && actual.device() == device));
    CHECK(relative_error(actual, expected) < 1e-5);
  }
}

}  // namespace

std::filesystem::path onnx_file(const std::string& name) { return data_file("onnx/" + name + ".onnx"); }

Tensor onnx_expected(const std::string& key) {
  static const NamedTensors tensors = load_safetensors(data_file("onnx/expected.safetensors")).tensors;
  return tensors.at(key);
}

TensorTree onnx_inputs(const nn::Module& model, const std::string& set, Device device) {
  std::vector<std::pair<std::string, TensorTree>> inputs;
  for (const nn::InputSpec& spec : model.input_specs)
    inputs.emplace(inputs.begin(), spec.name, onnx_expected(set + "/" + spec.name).to(device));
  return TensorTree::named(inputs);
}

void check_onnx_operators(Device device) {
  const InferenceMode inference;
  for (const std::string name : {"opset11", "opset24"}) {
    const std::shared_ptr<nn::Module> model = load_model(onnx_file(name));
    const TensorTree inputs = onnx_inputs(model->to(device), "inputs", device);
    check_outputs((*model)(inputs), name, device);

    // The shape of NonZero's result depends on values, which no plan can follow.
    onnx::Model source = onnx::parse(read_file(onnx_file(name)));
    std::erase_if(source.outputs, [](const std::string& output) { return output.starts_with("NonZero"); });
    nn::Compiled compiled(std::make_shared<nn::OnnxModel>(source));
    CHECK(static_cast<nn::Compiled&>(compiled.to(device).eval()).build_plan(inputs)->obstacle() == "");
    check_outputs(compiled(inputs), name, device);
  }
}

void check_onnx_networks(Device device) {
  for (const std::string exporter : {"older", "newer"}) {
    const std::shared_ptr<nn::Module> model = load_model(onnx_file(exporter));
    nn::Compiled compiled(model);
    for (const std::string set : {"network0", "network1"}) {
      const TensorTree inputs = onnx_inputs(model->to(device), set, device);
      const TensorTree outputs = (*model)(inputs);
      check_outputs(outputs, set, device);
      model->zero_grad();
      sum(square(outputs.at("maps").tensor())).backward();
      for (const std::string key : {"gain", "qkv.bias"})
        CHECK(relative_error(model->named_parameters().at(key).grad(), onnx_expected(set + "/" += key)) < 1e-4);

      const InferenceMode inference;
      CHECK(compiled.plan_for(inputs) != nullptr);
      check_outputs(compiled(inputs), set, device);
    }
  }
}

}  // namespace wick::test
