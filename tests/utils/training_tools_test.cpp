#include <wick/wick.h>

#include <cmath>

#include "../support/testing.h"

namespace wick::test {
namespace {

/// The epoch, from 1, after which it stops; 0 if it does not.
int stopping_epoch(EarlyStopping stopper, const Values& fitnesses) {
  for (int epoch = 1; epoch <= std::ssize(fitnesses); ++epoch) {
    if (stopper(epoch, fitnesses[epoch - 1])) return epoch;
  }
  return 0;
}

TEST_CASE("early stopping waits its patience after the best epoch, whatever that fitness is") {
  const double nan = std::nan("");
  CHECK(EarlyStopping().patience == 50);
  CHECK(stopping_epoch(EarlyStopping(2), {0.1, 0.5, 0.4, 0.6, 0.6, 0.2, 0.9}) == 6);
  CHECK(stopping_epoch(EarlyStopping(2), {-5, -4, -3, -3.5, -9}) == 5);
  CHECK(stopping_epoch(EarlyStopping(2), {0, 0, 0, 0}) == 3);
  CHECK(stopping_epoch(EarlyStopping(2), {nan, 0.1, nan, nan}) == 4);
  CHECK(stopping_epoch(EarlyStopping(2), {nan, nan, nan}) == 2);
  CHECK(stopping_epoch(EarlyStopping(0), {3, 2, 1, 0}) == 0);
  CHECK_FAILS("use 0 to never stop", EarlyStopping(-1));

  EarlyStopping stopper(3);
  CHECK((!stopper(1, 0.5) && !stopper(2, 0.1) && !stopper.possible_stop));
  CHECK((!stopper(3, 0.1) && stopper.possible_stop && !stopper(9, std::nullopt)));
  EarlyStopping resumed(3);
  resumed.load_state_dict(stopper.state_dict());
  CHECK((resumed.possible_stop && resumed.best_fitness == 0.5 && resumed(4, 0.2)));
  resumed.load_state_dict(EarlyStopping().state_dict());
  CHECK(!resumed.best_fitness);
}

TEST_CASE("one_cycle is half a cosine, and holds its end") {
  const auto factor = one_cycle(1, 0.2, 6);
  CHECK((factor(0) == 1 && factor(6) == 0.2 && factor(9) == 0.2 && one_cycle(1, 3, 0)(0) == 3));
  CHECK(factor(2) == doctest::Approx(0.8));
  CHECK(one_cycle()(50) == doctest::Approx(0.5));
}

TEST_CASE("init_seeds makes training repeat bit for bit on any number of threads") {
  const auto train_on = [](int count) {
    const Threads threads(count);
    init_seeds(7, true);
    nn::Sequential model{nn::Dropout(0.2), nn::ConvNet()};
    optim::Adam optimizer(model.parameters());
    for (int step = 0; step < 2; ++step) {
      cross_entropy(model(randn({8, 1, 28, 28})), randint(0, 10, {8})).backward();
      optimizer.step();
    }
    return values(model.parameters()[0]);
  };
  CHECK(train_on(1) == train_on(5));
  CHECK(are_deterministic_algorithms_enabled());
  unset_deterministic();
  CHECK(!are_deterministic_algorithms_enabled());
}

TEST_CASE("smart_inference_mode wraps a callable, and the guards nest") {
  const Tensor x = ones({1}).requires_grad_();
  const auto scaled = smart_inference_mode([&](double factor) {
    const NoGrad inner;
    if (factor == 0) throw Error("zero");
    return x * factor;
  });
  CHECK(!scaled(2).requires_grad());
  CHECK_FAILS("zero", scaled(0));
  CHECK((x * 2).requires_grad());
}

TEST_CASE("initialize_weights sets YOLO's norms, and activations that work in place give the same gradients") {
  nn::Sequential model{nn::Conv2d(2, 2, 1), nn::BatchNorm2d(2),  nn::SiLU(), nn::Hardswish(),
                       nn::LeakyReLU(0.3),  nn::Conv2d(2, 2, 1), nn::ReLU6()};
  auto& norm = static_cast<nn::BatchNorm2d&>(model[1]);
  const Tensor x = randn({2, 2, 3, 3});
  const auto gradient = [&] { return autograd::grad({sum(model(x))}, {model.parameters()[0]})[0]; };
  norm.options.eps = 1e-3;
  const Tensor expected = gradient();
  norm.options.eps = 1;
  initialize_weights(model);
  CHECK((norm.options.eps == 1e-3 && norm.options.momentum == 0.03));
  CHECK(relative_error(gradient(), expected) < 1e-6);
  for (const std::size_t i : {2, 3, 4, 6}) CHECK(model[i](x).storage() == x.storage());
}

TEST_CASE("scale_img resizes, and pads or crops") {
  const Tensor ramp = arange(8.0).expand({1, 1, 4, 8});
  CHECK(scale_img(ramp).identity() == ramp.identity());
  const Tensor half = scale_img(ramp, 0.5, false, 3);
  CHECK(half.shape() == Shape{1, 1, 3, 6});
  CHECK(relative_error(half[0][0].slice(0, 1),
                       tensor({{0.5, 2.5, 4.5, 6.5, 0.447, 0.447}, {0.447, 0.447, 0.447, 0.447, 0.447, 0.447}})) == 0);
  CHECK(values(scale_img(ramp, 2, true)[0][0][3]) == Values{0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3.25});
  CHECK(scale_img(zeros({1, 3, 100, 65}), 0.5).shape() == Shape{1, 3, 64, 64});
  for (const double ratio : {0.1, -1.0, 1e30, std::nan("")}) CHECK_FAILS("a ratio of", scale_img(ramp, ratio));
  CHECK_FAILS("needs floating images", scale_img(ramp[0], 2));
}

TEST_CASE("copy_attr and intersect_dicts choose by name") {
  nn::Identity source;
  source.attributes = {{"names", 1}, {"stride", 2}, {"args", 3}, {"_cache", 4}};
  const auto copied = [&](const std::vector<std::string>& include, const std::vector<std::string>& exclude) {
    nn::Identity target;
    copy_attr(target, source, include, exclude);
    std::string names;
    for (const auto& [name, value] : target.attributes) names += name + " ";
    return names;
  };
  CHECK(copied({}, {}) == "args names stride ");
  CHECK(copied({"names", "args", "_cache"}, {"args"}) == "names ");

  const Tensor x = ones({2});
  std::vector<DroppedKey> dropped;
  const NamedTensors common =
      intersect_dicts({{"a", x}, {"b", x}, {"c", x}, {"x.anchors", x}},
                      {{"a", zeros({2})}, {"b", ones({3})}, {"x.anchors", x}}, {"anchor"}, &dropped);
  CHECK((common.size() == 1 && common.at("a").identity() == x.identity()));
  std::string reasons;
  for (const auto& [key, reason] : dropped) reasons.append(key).append(": ").append(reason).append("; ");
  CHECK(reasons == "b: shape [2], not [3]; c: absent; x.anchors: excluded; ");
}

TEST_CASE_FIXTURE(TemporaryFolder, "a partial load takes what fits, and says what does not") {
  const NamedTensors trained = load_model("convnet")->state_dict();
  save_safetensors(path() / "body", intersect_dicts(trained, trained, {"fc."}));
  CHECK_FAILS("2 missing", load_model("convnet", {.weights = path() / "body"}));
  const Warnings warnings;
  const auto model = load_model("convnet", {.weights = path() / "body", .partial = true});
  CHECK(values(model->parameters()[0]) == values(trained.at("features.0.weight")));
  CHECK(model->state_dict().at("fc.weight").has_data());
  CHECK(warnings.messages.at(0) == Containing{"30 of the model's 32 tensors"});
  CHECK_FAILS("do not fit", load_model(data_file("resnet"), {.weights = path() / "body", .partial = true}));
}

TEST_CASE_FIXTURE(TemporaryFolder,
                  "a partial load takes class names only with the head, and the input only with the stem") {
  nn::ConvNet trained({.in_channels = 3, .num_classes = 2});
  reset_classifier(trained, {"cat", "dog"});
  save_model(trained, path() / "colour");
  save_model(nn::ConvNet(), path() / "grey");
  const Warnings warnings;
  const auto model = load_model(path() / "grey", {.weights = path() / "colour", .partial = true});
  CHECK((!model->attributes.contains(kNamesAttribute) && model->input_specs[0].shape[1] == 1));
}

TEST_CASE("set_module names a type") {
  struct Plain : nn::ModuleBase<Plain> {};
  nn::set_module<Plain>("zoo.Fancy");
  CHECK(to_string(nn::Sequential{Plain()}) == "Sequential(\n  (0): zoo.Fancy()\n)");
}

}  // namespace
}  // namespace wick::test
