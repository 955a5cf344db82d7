// Loads a model, counts its parameters and FLOPs, compiles it and runs it.
#include <wick/wick.h>

#include <iostream>

int main() {
  wick::init_seeds(0);
  const wick::Device device = wick::select_device("");
  auto model = wick::load_model("resnet18");  // std::shared_ptr<wick::nn::Module>
  model->to(device);
  model->eval();
  std::cout << wick::get_num_params(*model) << ' ' << wick::get_flops(*model, {1, 3, 224, 224}) << '\n';

  auto compiled = wick::attempt_compile(model, device);
  wick::InferenceMode guard;
  const wick::Tensor logits = (*compiled)(wick::rand({1, 3, 224, 224}, device));
  std::cout << logits.size(1) << '\n';
}
