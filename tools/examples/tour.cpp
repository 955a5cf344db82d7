// From a new model to a deployed one: train, strip, fuse, count and compile.
// Usage: tour [FOLDER WITH IDX FILES]
#include <unistd.h>
#include <wick/wick.h>

#include <cstdio>
#include <iostream>

namespace data = wick::data;
namespace fs = std::filesystem;
namespace nn = wick::nn;
using wick::Tensor;

namespace {

constexpr std::int64_t kBatch = 128;

Tensor to_input(const Tensor& pixels, wick::Device device) { return (pixels.to(device) / 255 - 0.286) / 0.353; }

/// One epoch under autocast, with a moving average of the weights.
wick::Checkpoint train(nn::Module& model, const std::shared_ptr<data::TensorDataset>& images, wick::Device device) {
  data::DataLoader loader(images, {.batch_size = kBatch, .shuffle = true, .drop_last = true});
  const std::int64_t rising = loader.size() / 10;
  wick::optim::AdamW optimizer(model.parameters(), {.lr = 3e-3});
  wick::optim::LambdaLR schedule(optimizer, wick::one_cycle(1, 0.01, static_cast<double>(loader.size() - rising)),
                                 {.steps = rising});
  wick::ModelEMA average(model, {.decay = 0.98, .tau = 100});
  const double start = wick::time_sync();
  for (const wick::TensorTree& batch : loader) {
    const auto [pixels, labels] = batch.unpack<2>();
    const auto mixed = wick::autocast(device);
    const Tensor loss = wick::cross_entropy(model(to_input(pixels, device)), labels.to(device));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    schedule.step();
    average.update(model);
    if (loader.position() % 100 != 0 && loader.position() != loader.size()) continue;
    std::printf("   step %3d: loss %.3f after %.0f s\n", static_cast<int>(loader.position()), loss.item<double>(),
                wick::time_sync() - start);
    std::fflush(stdout);
  }
  wick::Checkpoint checkpoint;
  checkpoint.put("model", model);
  checkpoint.put("optimizer", optimizer);
  checkpoint.put("ema", average);
  return checkpoint;
}

/// Saves a checkpoint, strips the file and opens that.
std::shared_ptr<nn::Module> strip_and_reopen(const wick::Checkpoint& checkpoint) {
  const fs::path file = fs::temp_directory_path() / ("wick-tour-" + std::to_string(getpid()) + ".safetensors");
  checkpoint.save(file);
  const auto megabytes = [&] { return static_cast<double>(fs::file_size(file)) / 1e6; };
  const double before = megabytes();
  wick::strip_optimizer(file);
  std::printf("3. Stripped the checkpoint from %.1f MB to %.1f MB.\n", before, megabytes());
  std::shared_ptr<nn::Module> model = wick::load_model(file);
  fs::remove(file);
  return model;
}

void evaluate(const char* title, nn::Module& model, const data::TensorDataset& test, wick::Device device) {
  const wick::InferenceMode inference;
  const Tensor images = to_input(test.tensors()[0], device);
  std::vector<Tensor> guesses;
  for (const Tensor& batch : wick::split(images, kBatch)) guesses.push_back(wick::argmax(model(batch), 1).cpu());
  const auto right = wick::sum(wick::cat(guesses) == test.tensors()[1]).item<double>();
  wick::ThroughputBenchmark benchmark(model);
  benchmark.add_input(images.slice(0, 0, 1));
  const double ms =
      benchmark.benchmark({.num_warmup_iters = test.size() / 50, .num_iters = test.size() / 5 + 1}).latency_avg_ms;
  std::printf("   %-32s %7.2f%% %9.3f ms\n", title, 100 * right / static_cast<double>(test.size()), ms);
}

void tour(const fs::path& folder) {
  const wick::Device device = wick::select_device("");
  std::cout << "1. Selected " << wick::to_string(device) << ": "
            << (device.is_cpu() ? wick::get_cpu_info() : wick::get_gpu_info(device.index())) << ".\n";

  const auto test = data::mnist(folder, data::Split::test);
  wick::init_seeds(0);
  nn::ConvNet model;
  std::cout << "2. Training one epoch, with autocast and a moving average." << std::endl;
  const wick::Checkpoint checkpoint = train(model.to(device), data::mnist(folder, data::Split::train), device);

  const std::shared_ptr<nn::Module> stripped = strip_and_reopen(checkpoint);
  const std::shared_ptr<nn::Module> fused = wick::fuse(*stripped);
  std::cout << "4. Fused batch norms into the layers before them.\n   from " << wick::model_info(*stripped)
            << "\n   to   " << wick::model_info(*fused) << '\n';

  wick::CompileReport report;
  const auto compiled = wick::attempt_compile(fused, device, {.warmup = true, .report = &report});
  std::printf("5. Compiled it in %.1f ms.\n\n   %-32s %8s %12s\n", 1e3 * report.compile_seconds, "", "accuracy",
              "one image");
  evaluate("as trained", model.eval(), *test, device);
  evaluate("stripped, fused and compiled", *compiled, *test, device);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    tour(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist");
  } catch (const std::exception& error) {
    std::cerr << "tour: " << error.what() << '\n';
    return 1;
  }
}
