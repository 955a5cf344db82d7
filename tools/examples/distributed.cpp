// Several processes fit one model: mpirun -n 2 distributed. Started alone, it is an ordinary training loop.
#include <wick/wick.h>

#include <iostream>

namespace nn = wick::nn;
using wick::Tensor;

int main() {
  const auto job = wick::distributed::init_process_group();
  const auto ranks = wick::distributed::world();
  const wick::Device device =
      wick::cuda::is_available() ? wick::Device::cuda(ranks->local_rank()) : wick::Device::cpu();

  wick::init_seeds(0);
  const Tensor points = wick::randn({1000, 2});
  const Tensor labels = (wick::sum(points * points, 1) > 1.4).to(wick::DType::i64);
  const auto samples = std::make_shared<wick::data::TensorDataset>(std::vector{points, labels});
  wick::data::DataLoader loader(samples,
                                {.batch_size = 32, .shuffle = true, .sampler = wick::data::DistributedSampler{}});

  const auto network = std::make_shared<nn::Sequential>(
      nn::Sequential{nn::Linear(2, 32), nn::BatchNorm1d(32), nn::ReLU(), nn::Linear(32, 2)});
  nn::convert_sync_batchnorm(network->to(device));
  nn::DistributedDataParallel model(network);
  wick::optim::AdamW optimizer(model.parameters(), {.lr = 0.01});
  for (int epoch = 0; epoch < 10; ++epoch) {
    for (const wick::TensorTree& batch : loader) {
      optimizer.zero_grad();
      wick::cross_entropy(model(batch[0].tensor().to(device)), batch[1].tensor().to(device)).backward();
      optimizer.step();
    }
  }

  const wick::InferenceMode inference;
  const Tensor correct = wick::zeros({}, device);
  for (const wick::TensorTree& batch :
       wick::data::DataLoader(samples, {.batch_size = 64, .sampler = wick::data::DistributedSampler{.pads = false}}))
    correct += wick::sum(wick::argmax(model.eval()(batch[0].tensor().to(device)), 1) == batch[1].tensor().to(device));
  ranks->all_reduce(correct);
  if (ranks->rank() == 0) std::cout << correct.item<int>() << " of 1000 are right\n";
}
