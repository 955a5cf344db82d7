// A small transformer that learns a text character by character, and then writes on.
// Usage: char_transformer [STEPS [TEXT_FILE]]
#include <wick/wick.h>

#include <fstream>
#include <iostream>
#include <sstream>

namespace nn = wick::nn;
using wick::Tensor;

constexpr std::int64_t kBytes = 256;
constexpr std::int64_t kContext = 32;
constexpr std::int64_t kWidth = 64;
constexpr std::int64_t kBatch = 16;

struct Block : nn::ModuleBase<Block> {
  nn::LayerNorm norm1{kWidth};
  nn::MultiheadAttention attention{kWidth, 4, {.batch_first = true}};
  nn::LayerNorm norm2{kWidth};
  nn::Sequential mlp{nn::Linear(kWidth, 4 * kWidth), nn::GELU(), nn::Linear(4 * kWidth, kWidth), nn::Dropout(0.1)};

  Tensor forward(const Tensor& x) {
    const Tensor normed = norm1(x);
    const Tensor mixed = x + attention.attend(normed, normed, normed, {.is_causal = true}).output;
    return mixed + mlp(norm2(mixed));
  }

  void members(nn::Members& members) override {
    members.child("norm1", norm1);
    members.child("attention", attention);
    members.child("norm2", norm2);
    members.child("mlp", mlp);
  }
};

struct Transformer : nn::ModuleBase<Transformer> {
  nn::Embedding characters{kBytes, kWidth};
  nn::Embedding positions{kContext, kWidth};
  nn::Sequential body{Block(), Block(), nn::LayerNorm(kWidth), nn::Linear(kWidth, kBytes)};

  /// From [batch, length] characters to the logits of each one's successor.
  Tensor forward(const Tensor& text) { return body(characters(text) + positions(wick::arange(text.size(1)))); }

  void members(nn::Members& members) override {
    members.child("characters", characters);
    members.child("positions", positions);
    members.child("body", body);
  }
};

Tensor read_text(const char* path) {
  std::ostringstream text;
  if (path != nullptr) text << std::ifstream(path).rdbuf();
  for (int i = 0; path == nullptr && i < 8; ++i) text << "the quick brown fox jumps over the lazy dog. ";
  const std::string bytes = text.str();
  return wick::tensor(std::vector<std::uint8_t>(bytes.begin(), bytes.end()), wick::DType::i64);
}

int main(int argc, char** argv) {
  const int steps = argc > 1 ? std::stoi(argv[1]) : 300;
  const Tensor text = read_text(argc > 2 ? argv[2] : nullptr);
  if (text.size(0) <= kContext) {
    std::cerr << "the text must have more than " << kContext << " characters\n";
    return 1;
  }

  wick::init_seeds(0);
  Transformer model;
  wick::optim::AdamW optimizer(model.parameters(), {.lr = 1e-2});
  wick::optim::CosineAnnealingLR schedule(optimizer, steps, 0, {.steps = steps / 20});
  for (int step = 1; step <= steps; ++step) {
    const Tensor places = wick::randint(0, text.size(0) - kContext, {kBatch, 1}) + wick::arange(kContext);
    const Tensor loss = wick::cross_entropy(model(text[places]).flatten(0, 1), text[places + 1].flatten());
    optimizer.zero_grad();
    loss.backward();
    nn::clip_grad_norm_(model.parameters(), 1.0);
    optimizer.step();
    schedule.step();
    if (step % 50 == 0) std::cout << "step " << step << ": loss " << loss.item<double>() << '\n';
  }

  const wick::InferenceMode inference;
  model.eval();
  Tensor written = text.slice(0, 0, 8);
  while (written.size(0) < 200) {
    const Tensor logits = model(written.slice(0, -kContext).unsqueeze(0)).index({0, -1});
    written = wick::cat({written, wick::multinomial(wick::softmax(logits / 0.5, 0), 1)});
  }
  for (const std::uint8_t character : written.to_vector<std::uint8_t>()) std::cout << character;
  std::cout << '\n';
}
