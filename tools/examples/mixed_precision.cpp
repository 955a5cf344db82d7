// f16 training with accumulation, clipping and a moving average, which resumes from a checkpoint bit for bit.
// Usage: mixed_precision CHECKPOINT
#include <wick/wick.h>

#include <iostream>

namespace nn = wick::nn;
using wick::Tensor;

struct Regressor : nn::ModuleBase<Regressor> {
  nn::Conv1d conv{1, 8, 3, {.bias = false}};
  nn::BatchNorm1d norm{8};
  nn::Dropout dropout{0.1};
  nn::Linear head{8, 1};

  Tensor forward(const Tensor& signals) { return head(dropout(wick::mean(wick::silu(norm(conv(signals))), 2))); }

  void members(nn::Members& members) override {
    members.child("conv", conv);
    members.child("norm", norm);
    members.child("dropout", dropout);
    members.child("head", head);
  }
};

/// All the state of a run.
struct Run {
  static constexpr int kAccumulated = 4;

  Regressor model;
  wick::optim::AdamW optimizer{model.parameters(), {.lr = 0.01}};
  wick::ModelEMA average{model, {.decay = 0.9, .tau = 5}};

  // Too large at first, so the first steps overflow and are skipped until the scale has come down.
  wick::GradScaler scaler{{.init_scale = 0x1p22}};
  std::int64_t step = 0;
  std::int64_t skipped = 0;

  void train_until(std::int64_t last_step) {
    for (; step < last_step; ++step) {
      for (int part = 0; part < kAccumulated; ++part) {
        const Tensor signals = wick::randn({16, 1, 12}) * wick::rand({16, 1, 1}) * 2;
        const auto mixed = wick::autocast(wick::Device::cpu(), wick::DType::f16);
        scaler.scale(wick::mse_loss(model(signals), wick::std(signals, 2)) / kAccumulated).backward();
      }
      scaler.unscale_(optimizer);
      nn::clip_grad_norm_(model.parameters(), 1.0);
      if (scaler.step(optimizer)) {
        average.update(model);
      } else {
        ++skipped;
      }
      scaler.update();
      optimizer.zero_grad();
    }
  }

  template <class Visit>
  void for_each_part(const Visit& visit) {
    visit("model", model);
    visit("optimizer", optimizer);
    visit("ema", average);
    visit("scaler", scaler);
    visit("generator", wick::default_generator());
  }

  void save(const char* path) {
    wick::Checkpoint checkpoint;
    for_each_part([&](const char* name, const auto& part) { checkpoint.put(name, part); });
    checkpoint.put("step", step);
    checkpoint.save(path);
  }

  void resume(const char* path) {
    const wick::Checkpoint checkpoint = wick::Checkpoint::load(path);
    for_each_part([&](const char* name, auto& part) { checkpoint.restore(name, part); });
    step = checkpoint.number<std::int64_t>("step");
  }
};

bool have_same_bits(const nn::Module& a, const nn::Module& b) {
  const wick::NamedTensors other = b.state_dict();
  bool same = true;
  for (const auto& [key, tensor] : a.state_dict()) same = same && wick::equal(tensor, other.at(key));
  return same;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: mixed_precision CHECKPOINT\n";
    return 2;
  }
  wick::init_seeds(0, /*deterministic=*/true);
  Run unbroken;
  unbroken.train_until(20);
  unbroken.save(argv[1]);
  unbroken.train_until(40);
  std::cout << unbroken.skipped << " steps overflowed, " << unbroken.average.updates << " were taken\n";

  Run resumed;
  resumed.resume(argv[1]);
  resumed.train_until(40);
  const bool same =
      have_same_bits(resumed.model, unbroken.model) && have_same_bits(*resumed.average.ema, *unbroken.average.ema);
  std::cout << "the resumed run ends with " << (same ? "the same" : "other") << " bits\n";
  return same ? 0 : 1;
}
