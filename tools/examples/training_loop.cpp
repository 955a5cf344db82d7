// A module of your own with its own training loop: it learns to tell two interleaved spirals apart.
#include <wick/wick.h>

#include <iostream>
#include <numbers>

namespace nn = wick::nn;
using wick::Tensor;

struct Perceptron : nn::ModuleBase<Perceptron> {
  nn::Linear input{2, 64};
  nn::Linear hidden{64, 64};
  nn::Linear output{64, 2};

  Tensor forward(const Tensor& points) {
    const Tensor x = wick::gelu(input(points));
    return output(x + wick::gelu(hidden(x)));
  }

  void members(nn::Members& members) override {
    members.child("input", input);
    members.child("hidden", hidden);
    members.child("output", output);
  }
};

/// Points and their labels.
std::vector<Tensor> spirals(std::int64_t count) {
  const Tensor labels = wick::randint(0, 2, {count});
  const Tensor radius = wick::rand({count}) * 3 + 0.5;
  const Tensor angle = radius * 2 + labels * std::numbers::pi;
  return {wick::stack({radius * wick::cos(angle), radius * wick::sin(angle)}, 1) + wick::randn({count, 2}) * 0.05,
          labels};
}

int main() {
  constexpr int epochs = 20;
  wick::init_seeds(0);
  wick::data::DataLoader loader(std::make_shared<wick::data::TensorDataset>(spirals(1024)),
                                {.batch_size = 64, .shuffle = true});
  Perceptron model;
  wick::optim::AdamW optimizer(model.parameters(), {.lr = 0.02});
  wick::optim::CosineAnnealingLR schedule(optimizer, epochs - 2, 0, {.steps = 2});

  for (int epoch = 1; epoch <= epochs; ++epoch) {
    double total = 0;
    for (const wick::TensorTree& batch : loader) {
      const auto [points, labels] = batch.unpack<2>();
      const Tensor loss = wick::cross_entropy(model(points), labels);
      optimizer.zero_grad();
      loss.backward();
      nn::clip_grad_norm_(model.parameters(), 1.0);
      optimizer.step();
      total += loss.item<double>();
    }
    schedule.step();
    if (epoch % 5 == 0)
      std::cout << "epoch " << epoch << ": loss " << total / static_cast<double>(loader.size()) << '\n';
  }

  const wick::InferenceMode inference;
  const std::vector<Tensor> test = spirals(200);
  const Tensor is_right = wick::argmax(model.eval()(test[0]), 1) == test[1];
  std::cout << "accuracy: " << wick::sum(is_right).item<int>() / 2 << "%\n";
}
