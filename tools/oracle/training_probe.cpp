// Wick's side of the training comparisons in `./run parity`, which passes tensors and settings in safetensors files.
// Usage: training_probe steps|layer IN OUT
#include <wick/wick.h>

#include <iostream>

namespace {

namespace nn = wick::nn;
using wick::NamedTensors;
using wick::SafetensorsFile;
using wick::Tensor;

NamedTensors under(const NamedTensors& tensors, const std::string& prefix) {
  NamedTensors result;
  for (const auto& [key, tensor] : tensors) {
    if (key.starts_with(prefix)) result.set(key.substr(prefix.size()), tensor);
  }
  return result;
}

/// The first step's gradients, each step's loss, and the state after all steps.
NamedTensors follow_steps(const SafetensorsFile& file) {
  const bool is_resnet = file.metadata.at("model") == "resnet18";
  const Tensor inputs = file.tensors.at("inputs");
  const auto block = std::make_shared<nn::TransformerEncoderLayer>(
      64, 4,
      nn::TransformerLayerOptions{.dim_feedforward = 256,
                                  .dropout = 0,
                                  .activation = [](const Tensor& x) { return wick::gelu(x); },
                                  .batch_first = true,
                                  .norm_first = true});
  const std::shared_ptr<nn::Module> model = is_resnet ? wick::load_model("resnet18") : block;
  model->train().to(wick::DType::f64).load_state_dict(under(file.tensors, "state/"));
  wick::optim::SGD sgd(model->parameters(), {.lr = 0.002, .momentum = 0.9, .weight_decay = 5e-4, .nesterov = true});
  wick::optim::AdamW adamw(model->parameters(), {.lr = 0.002});
  wick::optim::Optimizer& optimizer = is_resnet ? static_cast<wick::optim::Optimizer&>(sgd) : adamw;

  NamedTensors results;
  std::vector<Tensor> losses;
  for (std::int64_t step = 0; step < inputs.size(0); ++step) {
    const Tensor logits =
        is_resnet ? (*model)(inputs[step]) : block->forward(inputs[step], {.is_causal = true}).flatten(0, 1);
    const Tensor loss = wick::cross_entropy(logits, file.tensors.at("labels")[step], {.label_smoothing = 0.1});
    optimizer.zero_grad();
    loss.backward();
    for (const auto& [name, parameter] : step == 0 ? model->named_parameters() : NamedTensors{})
      results.set("grad/" + name, parameter.grad());
    optimizer.step();
    losses.push_back(loss.detach());
  }
  results.set("losses", wick::stack(losses));
  for (const auto& [name, tensor] : model->state_dict()) results.set("state/" + name, tensor);
  return results;
}

Tensor run_layer(const SafetensorsFile& file, const std::vector<Tensor>& in) {
  const std::string& kind = file.metadata.at("kind");
  if (kind == "conv2d")
    return wick::conv2d(in[0], in[1], {}, {std::stoll(file.metadata.at("stride")), in[1].size(2) / 2});
  if (kind == "batch_norm") return wick::batch_norm(in[0], {}, {}, in[1], in[2], {.training = true});
  if (kind == "layer_norm") return wick::layer_norm(in[0], in[0].size(-1), in[1], in[2]);
  if (kind == "linear") return wick::linear(in[0], in[1], in[2]);
  if (kind == "attention") return wick::scaled_dot_product_attention(in[0], in[1], in[2], {.is_causal = true});
  if (kind == "max_pool2d") return wick::max_pool2d(in[0], 3, {.stride = 2, .padding = 1});
  if (kind == "gelu") return wick::gelu(in[0]);
  throw wick::Error("unknown kind of layer: " + kind);
}

/// One layer's result and gradients.
NamedTensors differentiate_layer(const SafetensorsFile& file) {
  std::vector<Tensor> inputs;
  while (file.tensors.contains(std::to_string(inputs.size())))
    inputs.push_back(file.tensors.at(std::to_string(inputs.size())).requires_grad_());
  // Enforced, so that the instruction sets without a bf16 product are compared too.
  const wick::Autocast mixed(wick::AutocastState{.enabled = file.metadata.at("dtype") == "bf16" ? 1U : 0U});
  const Tensor output = run_layer(file, inputs);
  output.backward(file.tensors.at("grad"));
  NamedTensors results{{"output", output.detach()}};
  for (std::size_t i = 0; i < inputs.size(); ++i) results.set(std::to_string(i), inputs[i].grad());
  return results;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: training_probe steps|layer IN OUT\n";
    return 2;
  }
  const SafetensorsFile file = wick::load_safetensors(argv[2]);
  wick::save_safetensors(argv[3],
                         std::string_view(argv[1]) == "steps" ? follow_steps(file) : differentiate_layer(file));
}
