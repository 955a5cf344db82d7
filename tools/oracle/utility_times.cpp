// Wick's side of the utilities' race in `./run rivals`. Prints each one's name and median seconds.
// Usage: utility_times MODEL FOLDER THREADS
#include <wick/wick.h>

#include <algorithm>
#include <iostream>

namespace {

namespace nn = wick::nn;
using wick::Tensor;

/// Runs `action` for a third of a second, but at least three times, in batches that the clock can resolve.
void race(const char* name, const std::function<void()>& action) {
  const auto time = [&](int calls) {
    const double start = wick::time_sync(wick::Device::cpu());
    for (int call = 0; call < calls; ++call) action();
    return (wick::time_sync(wick::Device::cpu()) - start) / calls;
  };
  const int calls = time(1) < 1e-4 ? 100 : 1;
  std::vector<double> seconds;
  for (double total = 0; total < 0.3 || seconds.size() < 3; total += seconds.back() * calls)
    seconds.push_back(time(calls));
  std::sort(seconds.begin(), seconds.end());
  std::cout << name << '\t' << seconds[seconds.size() / 2] << '\n';
}

void race_training_tools(nn::Module& model, const Tensor& x, const std::filesystem::path& folder) {
  race("ModelEMA()", [&] { const wick::ModelEMA average(model); });
  wick::ModelEMA average(model);
  race("ModelEMA.update", [&] { average.update(model); });
  const Tensor source = wick::ones({wick::get_num_params(model)});
  const Tensor target = source.clone();
  race("copy", [&] { target.copy_(source); });

  wick::optim::SGD optimizer(model.parameters(), {.momentum = 0.9});
  for (const Tensor& parameter : model.parameters()) parameter.set_grad(wick::randn_like(parameter));
  optimizer.step();
  optimizer.zero_grad();
  const wick::NamedTensors moments = optimizer.state_dict();
  race("convert_optimizer_state_dict_to_fp16", [&] { wick::convert_optimizer_state_dict_to_fp16(moments); });
  wick::Checkpoint checkpoint;
  checkpoint.put("ema", average);
  checkpoint.put("optimizer", optimizer);
  checkpoint.save(folder / "last.safetensors");
  race("strip_optimizer", [&] { wick::strip_optimizer(folder / "last.safetensors", folder / "best.safetensors"); });

  const wick::NamedTensors state = model.state_dict();
  race("intersect_dicts", [&] { wick::intersect_dicts(state, state, {"anchor"}); });
  race("initialize_weights", [&] { wick::initialize_weights(model); });
  race("copy_attr", [&] { wick::copy_attr(*average.ema, model); });
  race("scale_img", [&] { wick::scale_img(x, 0.83); });
}

void race_measuring_tools(const std::shared_ptr<nn::Module>& model, const Tensor& x) {
  race("get_num_params", [&] { wick::get_num_params(*model); });
  race("get_flops", [&] { wick::get_flops(*model); });
  race("model_info, detailed", [&] { wick::to_string(wick::model_info(*model, {.detailed = true})); });
  race("profile_ops", [&] { wick::profile_ops({x}, {model}, {.n = 3}); });
  const wick::InferenceMode inference;
  race("FlopCounterMode", [&] {
    wick::FlopCounterMode counter;
    (*model)(x);
  });
  race("Profiler", [&] {
    wick::Profiler profiler;
    (*model)(x);
    profiler.key_averages().table();
  });
  wick::ThroughputBenchmark benchmark(*model);
  benchmark.add_input(x);
  race("ThroughputBenchmark", [&] { benchmark.benchmark({.num_warmup_iters = 1, .num_iters = 4}); });
  race("attempt_compile", [&] { wick::attempt_compile(model->clone(), wick::Device::cpu(), {.warmup = true}); });
}

void race_small_tools() {
  race("select_device", [] { wick::select_device("cpu"); });
  race("time_sync", [] { wick::time_sync(); });
  race("init_seeds", [] { wick::init_seeds(0); });
  race("collect_env", [] { wick::collect_env().text(); });
  race("one_cycle", [factor = wick::one_cycle()] { factor(7); });
  race("EarlyStopping", [stopper = wick::EarlyStopping()]() mutable { stopper(1, 0.5); });
  race("autocast", [] { const auto mixed = wick::autocast(); });
  race("swap_tensors", [a = wick::ones({1}), b = wick::ones({2})] { wick::swap_tensors(a, b); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: utility_times MODEL FOLDER THREADS\n";
    return 2;
  }
  wick::set_num_threads(std::stoi(argv[3]));
  const std::shared_ptr<nn::Module> model = wick::load_model(argv[1]);
  const Tensor x = wick::rand(model->input_specs[0].shape);
  race("fuse", [&] { wick::fuse(*model); });
  race_measuring_tools(model, x);
  race_training_tools(*model, x, argv[2]);
  race_small_tools();
}
