#include <wick/wick.h>

#include <thread>

#include "../support/models.h"

namespace wick::test {
namespace {

struct Parallel : nn::ModuleBase<Parallel, nn::Wrapper> {
  explicit Parallel(std::shared_ptr<nn::Module> module) : ModuleBase(std::move(module)) {}
  bool is_parallel() const override { return true; }
};

struct Valued : nn::ModuleBase<Valued> {
  static Tensor forward(const Tensor& x) { return x * sum(x).item<double>(); }
};

TEST_CASE("each compile mode gives the model's results, and a warm-up leaves a training model as it was") {
  const auto model = std::make_shared<nn::Sequential>(
      nn::Sequential{nn::Conv2d(24, 24, 3), nn::BatchNorm2d(24), nn::ReLU(), nn::Conv2d(24, 8, 3)});
  randomise_norms(*model);
  const Tensor x = randn({1, 24, 14, 14});
  const InferenceMode inference;
  const Tensor expected = model->eval()(x);
  for (const char* mode : {"default", "reduce-overhead", "MAX_AUTOTUNE"}) {
    model->train();
    (*model)[2].eval();
    CompileReport report;
    const auto compiled = attempt_compile(
        model, Device::cpu(), {.inputs = 14, .warmup = true, .mode = parse_compile_mode(mode), .report = &report});
    CHECK((report.failure.empty() && report.compile_seconds > 0 && report.warmup_seconds > 0));
    CHECK((compiled->is_training() && (*model)[1].is_training() && !(*model)[2].is_training()));
    Profiler profiler;
    const Tensor actual = compiled->eval()(x);
    CHECK(profiler.key_averages().total().calls == 2);  // the plan was there already
    CHECK(relative_error(actual, expected) < 1e-5);
  }
  CHECK(attempt_compile(model, Device::cpu(), {.mode = CompileMode::off}) == model);
  CHECK_FAILS("is no compile mode", parse_compile_mode("fast"));

  const auto mixed = attempt_compile(model, Device::cpu(), {.use_autocast = true});
  CHECK((*mixed)(x).dtype() == (backend_of(Device::cpu()).has_fast_bf16() ? DType::bf16 : DType::f32));
  CHECK(relative_error((*mixed)(x), expected) < 2e-2);
}

TEST_CASE("autotuning takes a faster candidate, but not in deterministic mode") {
  static constinit const Op op{.name = "test_tuned",
                               .infer = [](const OpCall& call) -> OutputSpecs { return {call.inputs[0].spec()}; }};
  struct Candidate final : Kernel {
    explicit Candidate(int number) : number(number) {}
    void run(const KernelContext& /*context*/, Inputs /*inputs*/, Outputs outputs) const override {
      if (number != 1) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      *static_cast<float*>(outputs[0]) = static_cast<float>(number);
    }
    int number;
  };
  std::vector<std::unique_ptr<Allocator>> allocators;
  allocators.push_back(make_host_allocator());
  auto backend = std::make_unique<Backend>("tuned", std::move(allocators));
  backend->set_kernel("copy", *backend_of(Device::cpu()).find_kernel("copy"));
  backend->set_kernel(op.name, {.prepare = [](const KernelRequest& request) -> std::unique_ptr<Kernel> {
                                  return std::make_unique<Candidate>(request.candidate);
                                },
                                .candidates = 3});
  const Tensor x = ones({1}, register_backend(std::move(backend)));
  const auto function = [](const TensorTree& input) { return call_op(op, {input.tensor()}); };
  const Plan tuned(function, x, {.autotune = true});
  CHECK(tuned.run(x).tensor().item<int>() == 1);
  use_deterministic_algorithms();
  CHECK(!tuned.matches(x));
  CHECK(Plan(function, x, {.autotune = true}).run(x).tensor().item<int>() == 0);
  unset_deterministic();
}

TEST_CASE("a failed warm-up warns and returns the model") {
  const Warnings warnings;
  const auto valued = std::make_shared<Valued>();
  CHECK(attempt_compile(valued, Device::cpu(), {.inputs = {2}, .warmup = true}) == valued);
  const auto linear = std::make_shared<nn::Linear>(3, 3);
  CHECK(attempt_compile(linear, Device::cpu(), {.inputs = {2}, .warmup = true}) == linear);
  linear->register_forward_pre_hook([](auto& /*module*/, auto& /*x*/) {});
  CHECK(attempt_compile(linear, Device::cpu(), {.inputs = {2}, .warmup = true}) == linear);
  REQUIRE(warnings.messages.size() == 3);
  CHECK(warnings.messages[0] == Containing{"Valued runs uncompiled, since it reads a value"});
  CHECK(warnings.messages[1] == Containing{"expects 3 features"});
}

TEST_CASE("unwrap_model and is_parallel see through wrappers in any order") {
  const std::shared_ptr<nn::Module> model = std::make_shared<nn::Identity>();
  const auto compiled = attempt_compile(model, Device::cpu());
  const std::shared_ptr<nn::Module> outside = std::make_shared<Parallel>(compiled);
  const auto inside = attempt_compile(std::make_shared<Parallel>(model), Device::cpu());
  for (const auto& wrapped : {model, compiled, outside, inside})
    CHECK((unwrap_model(wrapped) == model && &unwrap_model(*wrapped) == model.get()));
  CHECK((is_parallel(*outside) && is_parallel(*inside) && !is_parallel(*compiled) && !is_parallel(*model)));
}

}  // namespace
}  // namespace wick::test
