#include <wick/backend.h>
#include <wick/cpu.h>
#include <wick/dispatch.h>
#include <wick/flop_counter.h>
#include <wick/select_device.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

constinit const Op kTriple{
    .name = "test_triple",
    .infer = [](const OpCall& call) -> OutputSpecs { return {call.inputs[0].spec().packed()}; },
    .decompose = [](const OpCall& call) -> OpOutputs { return {call.inputs[0] * 3}; },
};

/// Marks its output, so that a test can tell it from the op's parts.
class MarkKernel final : public Kernel {
 public:
  void run(const KernelContext& /*context*/, Inputs /*inputs*/, Outputs outputs) const override {
    *static_cast<float*>(outputs[0]) = -1;
  }
};

/// Two devices in host memory that can copy, and have their own kernel for one composite op.
Device toy_device() {
  static const Device device = [] {
    std::vector<std::unique_ptr<Allocator>> allocators;
    allocators.push_back(make_host_allocator());
    allocators.push_back(make_host_allocator());
    auto backend = std::make_unique<Backend>("toy", std::move(allocators));
    backend->set_kernel("copy", *backend_of(Device::cpu()).find_kernel("copy"));
    backend->set_kernel(kTriple.name, {[](const KernelRequest& /*request*/) -> std::unique_ptr<Kernel> {
                          return std::make_unique<MarkKernel>();
                        }});
    return register_backend(std::move(backend));
  }();
  return device;
}

TEST_CASE("a registered back end's devices hold tensors") {
  CHECK(to_string(toy_device()) == "toy:0");
  const Device second = select_device(" Toy:1 ");
  CHECK(select_devices("toy:1,0") == std::vector{second, toy_device()});
  const Tensor x = tensor({1.0, 2.0}, second);
  CHECK(x.device() == second);
  CHECK(allocator_of(second).stats().allocated_bytes > 0);
  CHECK(values(x) == Values{1, 2});
  CHECK_FAILS("toy:0, toy:1, ", Device("toy:2"));
  CHECK_FAILS("call cpu() first", x.data<float>());
}

TEST_CASE("a missing kernel and mixed devices are errors") {
  const Tensor x = ones({2}, toy_device());
  CHECK_FAILS("exp: there is no kernel for f32 on toy:0", exp(x));
  CHECK_FAILS("tensors are on both toy:0 and cpu", x + ones({2}));
}

TEST_CASE("a back end may override a composite op") {
  CHECK(call_op(kTriple, {full({1}, 2.0)}).item<float>() == 6);
  CHECK(call_op(kTriple, {full({1}, 2.0, toy_device())}).item<float>() == -1);
}

TEST_CASE("an instruction set that does not run here is refused") {
  CHECK_FAILS("is not an instruction set that runs here", cpu::set_isa("mmx"));
}

TEST_CASE("modes nest, and end with their scope") {
  const Tensor x = ones({2, 3});
  const Tensor weight = ones({5, 3});
  FlopCounterMode outer;
  {
    FlopCounterMode inner;
    linear(x, weight);
    CHECK(inner.get_flop_counts().at("Global").at("linear") == 60);
  }
  linear(x, weight);
  CHECK(outer.get_total_flops() == 120);
}

TEST_CASE("the host can replace the log sink") {
  const Warnings warnings;
  log_message(LogLevel::warning, "watch out");
  CHECK(warnings.messages == std::vector<std::string>{"watch out"});
}

}  // namespace
}  // namespace wick::test
