#include <wick/checkpoint.h>
#include <wick/compile.h>
#include <wick/nn.h>

#include <cmath>

#include "../support/testing.h"

namespace wick::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Holder : nn::ModuleBase<Holder> {
  void members(nn::Members& members) override {
    members.parameter("weight", weight);
    members.parameter("tied", tied);
    members.parameter("large", large);
    members.buffer("mask", mask);
    members.buffer("count", count);
  }

  void fill(double value) const {
    const NoGrad no_grad;
    weight.fill_(value);
    large.fill_(value);
  }

  Tensor weight = nn::make_parameter(zeros({3}));
  Tensor tied = weight;
  Tensor large = nn::make_parameter(zeros({7, 20'011}));
  Tensor mask = tensor({0.0, -kInfinity, std::nan("")});
  Tensor count = zeros({}, DType::i64);
};

const Holder& shadow(const ModelEMA& average) { return static_cast<const Holder&>(*average.ema); }

TEST_CASE("the moving average follows its formula, with ties once, masks kept and integers copied") {
  const Threads threads(3);
  for_each_isa([] {
    for (const DType dtype : {DType::f32, DType::f64}) {
      const auto model = std::make_shared<Holder>();
      model->to(dtype);
      const auto compiled = attempt_compile(model, Device::cpu());
      ModelEMA average(*compiled, {.decay = 0.9, .tau = 3});
      model->large.set_data(model->large.detach().t().contiguous().t());
      double expected = 0;
      for (int step = 1; step <= 6; ++step) {
        model->fill(step * step);
        model->count += 5;
        REQUIRE(average.update(step % 2 == 0 ? *compiled : *model));
        const double decay = 0.9 * (1 - std::exp(-step / 3.0));
        expected = decay * expected + (1 - decay) * step * step;
      }
      const Holder& own = shadow(average);
      for (const Tensor& tensor : {own.weight, own.tied, own.large})
        CHECK(amax(abs(tensor - expected)).item<double>() < (dtype == DType::f32 ? 1e-5 : 1e-13));
      CHECK((values(own.mask)[1] == -kInfinity && std::isnan(values(own.mask)[2])));
      CHECK((own.count.item<int>() == 30 && average.updates == 6 && !own.is_training() && !own.weight.requires_grad()));
    }
  });
  CHECK(ModelEMA(Holder()).decay(2000) == doctest::Approx(0.9999 * (1 - std::exp(-1.0))).epsilon(1e-14));
}

TEST_CASE("a half model's average is f32, and does not stall") {
  Holder model;
  model.fill(1);
  ModelEMA average(model.to(DType::f16), {.updates = 1'000'000});
  model.fill(2);
  for (int step = 0; step < 20; ++step) average.update(model);
  CHECK(shadow(average).weight.dtype() == DType::f32);
  CHECK(values(shadow(average).weight)[0] == doctest::Approx(2 - std::pow(0.9999, 20)).epsilon(1e-6));
}

TEST_CASE("an update that is not finite is refused whole, and reported") {
  for_each_isa([] {
    for (const DType dtype : {DType::f32, DType::f64}) {
      const Warnings warnings;
      Holder model;
      ModelEMA average(model.to(dtype));
      const NoGrad no_grad;
      for (const double bad : {std::nan(""), kInfinity}) {
        model.fill(1);
        model.count += 1;
        model.large[6][20'010].fill_(bad);
        CHECK(!average.update(model));
      }
      REQUIRE(warnings.messages.size() == 1);
      CHECK(warnings.messages[0] == Containing{"'large' is not finite"});
      model.fill(1);
      model.mask[1].fill_(std::nan(""));
      CHECK(!average.update(model));
      const Holder& own = shadow(average);
      CHECK((average.updates == 0 && own.count.item<int>() == 0 &&
             !any(cat({own.weight, own.large.flatten()}) != 0).item<bool>()));

      model.mask.fill_(4);  // as an observer's bound does, which starts out infinite
      CHECK(average.update(model));
      CHECK(values(own.mask.slice(0, 1)) == Values{4, 4});
    }
  });
}

TEST_CASE_FIXTURE(TemporaryFolder,
                  "an average can be turned off, takes attributes, resumes, and refuses another model") {
  const auto model = std::make_shared<nn::Linear>(2, 2);
  ModelEMA average(*model, {.tau = 2});
  const auto compiled = attempt_compile(average.ema, Device::cpu());
  const InferenceMode inference;
  const Tensor before = (*compiled)(ones({2}));
  model->weight += 1;
  average.enabled = false;
  CHECK(!average.update(*model));
  average.enabled = true;
  average.update(*model);
  CHECK(values((*compiled)(ones({2})) - before)[0] == doctest::Approx(2 * (1 - average.decay(1))));

  model->attributes = {{"names", 1}, {"reducer", 2}};
  average.update_attr(*model);
  CHECK((average.ema->attributes.size() == 1 && *average.ema->attribute<int>("names") == 1));

  Checkpoint checkpoint;
  checkpoint.put("ema", average);
  checkpoint.put("model", *model);
  checkpoint.save(path() / "last");
  ModelEMA resumed(nn::Linear(2, 2), {.tau = 2});
  CHECK_FAILS("no moving average named 'model'", checkpoint.restore("model", resumed));
  Checkpoint::load(path() / "last").restore("ema", resumed);
  for (ModelEMA* one : {&average, &resumed}) one->update(*model);
  CHECK(values(resumed.ema->parameters()[0]) == values(average.ema->parameters()[0]));

  CHECK_FAILS("'weight' has shape [3, 2] in the model", average.update(nn::Linear(2, 3)));
  CHECK_FAILS("the model has 0 tensors", average.update(nn::Identity()));
  CHECK_FAILS("a decay from 0 to 1", ModelEMA(*model, {.decay = 2}));
}

}  // namespace
}  // namespace wick::test
