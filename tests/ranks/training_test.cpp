#include "ranks.h"

namespace wick::test {
namespace {

using Ddp = nn::DistributedDataParallel;

std::shared_ptr<nn::Module> network(Device device, std::uint64_t seed) {
  manual_seed(seed);
  auto model = std::make_shared<nn::Sequential>(
      nn::Sequential{nn::Conv2d(2, 6, 3, {.padding = 1}), nn::BatchNorm2d(6), nn::ReLU(), nn::MaxPool2d(2),
                     nn::Flatten(), nn::Linear(24, 8), nn::BatchNorm1d(8), nn::Tanh(), nn::Linear(8, 3)});
  model->to(device, DType::f64);
  return model;
}

/// `x` times the weights that `uses` names, whose gradients are therefore `x`.
struct Picky : nn::ModuleBase<Picky> {
  explicit Picky(Device device) {
    for (Tensor& weight : weights) weight = nn::make_parameter(ones({1}, device));
  }

  Tensor forward(const Tensor& x) const {
    Tensor total = x * 0;
    for (const int used : uses) total = total + x * weights[used];
    return total;
  }

  void members(nn::Members& members) override {
    for (int i = 0; i < 3; ++i) members.parameter(std::to_string(i), weights[i]);
  }

  /// -1 for none.
  Values gradients() const {
    Values all;
    for (const Tensor& weight : weights) all.push_back(weight.grad().defined() ? weight.grad().item<double>() : -1);
    return all;
  }

  std::array<Tensor, 3> weights;
  std::vector<int> uses{0, 1, 2};
};

struct WithPicky : Rank {
  std::shared_ptr<Picky> picky = std::make_shared<Picky>(device);
  Ddp model{picky, {.bucket_bytes = 1}};
  Tensor x = full({1}, 6.0 * (rank + 1), device);
  double mean = 6 * middle();

  void check_gradients(const Values& expected) const {
    CHECK(relative_error(tensor(picky->gradients()), tensor(expected)) < 1e-6);
    picky->zero_grad();
  }
};

TEST_CASE_FIXTURE(Rank, "20 steps with synchronised norms keep the ranks identical, and reach one process's weights") {
  for (const bool is_even : {true, false}) {
    const std::shared_ptr<nn::Module> alone = network(Device::cpu(), 0);
    Ddp joint(network(device, rank), {.bucket_bytes = 256});
    nn::convert_sync_batchnorm(joint);
    optim::SGD own(alone->parameters(), {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.01});
    optim::SGD shared(joint.parameters(), {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.01});
    manual_seed(1);
    for (int step = 0; step < 20; ++step) {
      const Tensor images = randn({12, 2, 4, 4}, DType::f64) + 3;
      const Tensor labels = randint(0, 3, {12});
      own.zero_grad();
      cross_entropy((*alone)(images), labels).backward();
      own.step();

      // Unevenly, rank r has r samples and the last has the rest.
      const std::int64_t first = is_even ? 12 / size * rank : rank * (rank - 1) / 2;
      const std::int64_t end = rank == size - 1 ? 12 : first + (is_even ? 12 / size : rank);
      const Tensor losses = cross_entropy(joint(images.slice(0, first, end).to(device)),
                                          labels.slice(0, first, end).to(device), {.reduction = LossReduction::sum});
      shared.zero_grad();
      (losses * (size / 12.0)).backward();
      shared.step();
    }
    for (const auto& [key, value] : joint.state_dict()) {
      CHECK(is_same_on_all(value));
      CHECK(amax(abs(value.cpu() - alone->state_dict().at(key))).item<double>() < 1e-9);
    }
  }
}

TEST_CASE_FIXTURE(Rank, "in f32 with each rank's own norms, weights and buffers stay identical") {
  Ddp model(network(device, rank));
  model.to(DType::f32);
  optim::AdamW optimizer(model.parameters());
  for (int step = 0; step < 5; ++step) {
    optimizer.zero_grad();
    mean(square(model(randn({3 + rank, 2, 4, 4}).to(device)))).backward();
    optimizer.step();
    for (const auto& [key, value] : model.state_dict()) CHECK(is_same_on_all(value));
  }
  const InferenceMode inference;
  for (int call = 0; call < rank; ++call) model.eval()(randn({1, 2, 4, 4}, device));
}

TEST_CASE_FIXTURE(WithPicky, "a parameter that some ranks use is averaged, and one that none uses has no gradient") {
  picky->uses = rank == 1 ? std::vector{0, 2} : std::vector{0};
  model(x).backward();
  check_gradients({mean, -1, 12.0 / size});
  picky->uses = rank == 0 ? std::vector{1} : std::vector<int>{};
  model(x.requires_grad_()).backward();
  check_gradients({-1, 6.0 / size, -1});
}

TEST_CASE_FIXTURE(WithPicky, "no_sync leaves the averaging to the next pass") {
  {
    const auto local = model.no_sync();
    model(x).backward();
  }
  CHECK(picky->gradients() == Values(3, 6 * (rank + 1)));
  picky->uses = {0};
  model(x).backward();
  check_gradients({2 * mean, mean, mean});
}

TEST_CASE_FIXTURE(WithPicky, "each of several backward passes is averaged, but none that avoids the wrapper") {
  const Tensor first = model(x);
  const Tensor second = model(x);
  first.backward();
  const Tensor kept = picky->weights[0].grad();
  picky->zero_grad();
  (second * 2).backward();
  CHECK(kept.item<double>() == doctest::Approx(mean));
  check_gradients(Values(3, 2 * mean));
  if (rank == 0) (*picky)(x).backward();
  check_gradients(Values(3, rank == 0 ? 6 : -1));
  CHECK(autograd::grad({model(x)}, {picky->weights[0]})[0].item<double>() == 6 * (rank + 1));
}

TEST_CASE_FIXTURE(WithPicky, "the wrapper follows freezing and thawing, and survives a failed pass") {
  picky->weights[1].requires_grad_(false);
  model(x).backward();
  check_gradients({mean, -1, mean});
  picky->weights[1].requires_grad_();
  const HookHandle fault = picky->weights[0].register_hook([](const Tensor&) -> Tensor { throw Error("a fault"); });
  CHECK_FAILS("a fault", model(x).backward());
  fault.remove();
  picky->zero_grad();
  model(x).backward();
  check_gradients(Values(3, mean));
}

TEST_CASE_FIXTURE(Rank, "ranks with different models are told so") {
  CHECK_FAILS("ranks 0 and 1 differ", Ddp(std::make_shared<nn::Linear>(2, rank == 1 ? 3 : 2)));
}

}  // namespace
}  // namespace wick::test
