// Wick's side of the utilities' comparisons in `./run parity`: tensors in and out, and other results as text.
// Usage: utility_probe IN OUT
#include <wick/wick.h>

#include <iostream>

namespace {

namespace nn = wick::nn;
using wick::NamedTensors;
using wick::Tensor;

struct Probe {
  explicit Probe(const char* path) : given(wick::Checkpoint::load(path)) {}

  std::shared_ptr<nn::Module> resnet18() const {
    std::shared_ptr<nn::Module> model = wick::load_model("resnet18");
    given.restore("resnet18", *model);
    return model;
  }

  void put_counts(const std::string& name, const wick::FlopCounterMode& counter) {
    NamedTensors totals;
    for (const auto& [module, by_op] : counter.get_flop_counts()) {
      double total = 0;
      for (const auto& [op, flops] : by_op) total += flops;
      totals.set(module, wick::full({}, total, wick::DType::f64));
    }
    found.put(name, totals);
  }

  void count(const std::string& name) {
    const std::shared_ptr<nn::Module> model = wick::load_model(name);
    const wick::ModelInfo info = wick::model_info(*model);
    const auto parameters = static_cast<double>(info.parameters);
    found.put(name + " info", wick::tensor(std::vector{parameters, static_cast<double>(info.gradients), info.gflops,
                                                       wick::get_flops_with_torch_profiler(*model)}));
    wick::FlopCounterMode counter;
    const Tensor output = (*model)(wick::zeros({2, 3, 64, 64}).requires_grad_());
    put_counts(name + " forward", counter);
    wick::sum(output).backward();
    put_counts(name + " both", counter);
  }

  void fuse() {
    found.put("fused", *wick::fuse(*resnet18()));
    nn::Sequential pairs{nn::Conv2d(6, 9, 3, {.groups = 3}), nn::BatchNorm2d(9),
                         nn::ConvTranspose2d(9, 6, 3, {.stride = 2, .groups = 3}), nn::BatchNorm2d(6)};
    given.restore("pairs", pairs);
    nn::Conv2d conv = wick::fuse_conv_and_bn(static_cast<nn::Conv2d&>(pairs[0]), static_cast<nn::BatchNorm&>(pairs[1]));
    found.put("conv", conv);
    found.put("pairs", (*wick::fuse(pairs, 8))(wick::repeat(given.tensor("images"), {1, 2, 1, 1})));
  }

  void average() {
    const std::shared_ptr<nn::Module> model = resnet18();
    wick::ModelEMA average(*model, {.tau = 10});
    for (int step = 0; step < 20; ++step) {
      const wick::NoGrad no_grad;
      for (const Tensor& parameter : model->parameters()) parameter *= 1.03125;
      average.update(*model);
    }
    found.put("ema", average);
    wick::Checkpoint training;
    training.put("ema", average);
    training.strip();
    found.put("stripped", training.state("model"));
    found.put("halved", wick::convert_optimizer_state_dict_to_fp16(given.state("optimizer")));
  }

  void adjust() {
    const std::shared_ptr<nn::Module> model = resnet18();
    std::vector<double> statistics;
    for (const wick::ParameterInfo& row : wick::model_info(*model, {.detailed = true}).details)
      statistics.insert(statistics.end(), {row.mean, row.deviation});
    found.put("statistics", wick::tensor(statistics));
    wick::initialize_weights(*model);
    model->train()(given.tensor("images"));
    found.put("initialized", *model);
    found.put("intersection",
              wick::intersect_dicts(model->state_dict(), wick::load_model("resnet50")->state_dict(), {"bn2"}));
    for (const double ratio : {0.5, 0.83, 1.25}) {
      for (const bool same_shape : {false, true}) {
        found.put("scaled " + std::to_string(ratio) + (same_shape ? " True" : " False"),
                  wick::scale_img(given.tensor("images"), ratio, same_shape));
      }
    }
  }

  void schedule() {
    std::vector<double> trail;
    wick::EarlyStopping stopper(4);
    int epoch = 0;
    for (const double fitness : given.tensor("fitness").to_vector<double>()) {
      const bool stops = stopper(++epoch, fitness);
      trail.insert(trail.end(),
                   {stops ? 1.0 : 0.0, stopper.possible_stop ? 1.0 : 0.0, wick::one_cycle(1, 0.01, 50)(epoch)});
    }
    found.put("schedule", wick::tensor(trail));
    found.put("formulas",
              wick::tensor(std::vector{wick::conv_flop_count({2, 4, 9, 9}, {6, 2, 3, 3}, {2, 6, 7, 7}),
                                       wick::conv_flop_count({2, 6, 7, 7}, {6, 2, 3, 3}, {2, 4, 9, 9}, true),
                                       wick::sdpa_flop_count({2, 3, 5, 8}, {2, 3, 7, 8}, {2, 3, 7, 4}),
                                       wick::sdpa_backward_flop_count({2, 3, 5, 8}, {2, 3, 7, 8}, {2, 3, 7, 4})}));
  }

  void name_things() {
    std::string text;
    for (const char* spec : {"", "cpu", " CPU ", "none"}) text += wick::to_string(wick::select_device(spec)) + " ";
    for (const double seconds : {2.5, 0.0123, 0.0000456}) text += wick::format_time(wick::Seconds(seconds)) + " ";
    nn::Identity source;
    nn::Identity target;
    source.attributes = {{"names", 1}, {"stride", 2}, {"_cache", 3}};
    wick::copy_attr(target, source, {}, {"stride"});
    for (const auto& [name, value] : target.attributes) text += name + " ";
    found.put("texts", text + (wick::cuda::is_available() ? "True" : "False"));
  }

  wick::Checkpoint given;
  wick::Checkpoint found;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: utility_probe IN OUT\n";
    return 2;
  }
  Probe probe(argv[1]);
  for (const char* name : {"resnet18", "resnet50"}) probe.count(name);
  for (const auto part : {&Probe::fuse, &Probe::average, &Probe::adjust, &Probe::schedule, &Probe::name_things})
    (probe.*part)();
  probe.found.save(argv[2]);
}
