#include <wick/backend.h>
#include <wick/cpu.h>
#include <wick/dispatch.h>
#include <wick/plan.h>

#include <set>

#include "../op_table/running.h"
#include "../support/testing.h"

namespace wick::test {
namespace {

void check_eager(const OpCase& row, const Tensors& inputs, const Array& expected, DType dtype) {
  for (const Layout layout : kLayouts) {
    INFO(describe(row), " in ", std::string(to_string(dtype)), ", layout ", static_cast<int>(layout));
    const Threads threads(layout == Layout::contiguous ? 1 : 3);
    const Tensors arguments = laid_out(inputs, layout);
    CHECK(relative_error(Array::of(row.op(arguments)), expected) <= tolerance(dtype));
    for (std::size_t i = 0; i < inputs.size(); ++i) CHECK(relative_error(arguments[i], inputs[i]) == 0);
  }
}

class OpNames final : public Mode {
 public:
  std::set<std::string> seen;

 protected:
  OpOutputs handle(const OpCall& call) override {
    seen.emplace(call.op.name);
    return call.op.decompose != nullptr ? decompose(call) : dispatch(call);
  }
};

TEST_CASE("op table: every instruction set and layout agrees with the reference") {
  for (const OpCase& row : op_table()) {
    for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
      const Tensors inputs = row.draw(dtype);
      const Array expected = reference_for(row, inputs);
      for_each_isa([&] { check_eager(row, inputs, expected, dtype); });
    }
  }
}

TEST_CASE("op table: f64 and integers agree with the reference") {
  for (const OpCase& row : op_table()) {
    for (const DType dtype : {DType::f64, DType::i64, DType::i32, DType::i8}) {
      if (dtype != DType::f64 && !row.integers) continue;
      const Tensors inputs = row.draw(dtype);
      check_eager(row, inputs, reference_for(row, inputs), dtype);
    }
  }
}

TEST_CASE("op table: compiled plans agree with the reference") {
  for (const OpCase& row : op_table()) {
    if (row.reads_values) continue;
    for (const DType dtype : {DType::f32, DType::f64, DType::bf16}) {
      const Tensors inputs = row.draw(dtype);
      const Array expected = reference_for(row, inputs);
      for_each_isa([&] {
        INFO(describe(row), " in ", std::string(to_string(dtype)));
        const Tensor folded = run_compiled(row, laid_out(inputs, Layout::channels_last), 1);
        const Tensor traced = run_compiled(row, laid_out(inputs, Layout::gapped), inputs.size());
        CHECK(relative_error(Array::of(folded), expected) <= tolerance(dtype));
        CHECK(relative_error(Array::of(traced), expected) <= tolerance(dtype));
      });
    }
  }
}

TEST_CASE("op table: results have the same bits on any number of threads") {
  for (const OpCase& row : op_table()) {
    INFO(describe(row));
    const Tensors inputs = row.draw(DType::f32);
    const auto run_on = [&](int count) {
      const Threads threads(count);
      return row.op(inputs);
    };
    CHECK(relative_error(run_on(5), run_on(1)) == 0);
  }
}

TEST_CASE("op table: the meta device gives each result's shape and dtype") {
  for (const OpCase& row : op_table()) {
    INFO(describe(row));
    if (row.reads_values) continue;
    Tensors inputs = row.draw(DType::f32);
    const Tensor real = row.op(inputs);
    for (Tensor& input : inputs) input = input.to(Device::meta());
    const Tensor described = row.op(inputs);
    CHECK(described.device().is_meta());
    CHECK(described.shape() == real.shape());
    CHECK(described.dtype() == real.dtype());
  }
}

/// Runs composite ops through their parts, as a back end without kernels for them does.
class PartsOnly final : public Mode {
 protected:
  OpOutputs handle(const OpCall& call) override {
    return call.op.decompose != nullptr ? decompose(call) : dispatch(call);
  }
};

TEST_CASE("op table: the parts of composite ops agree with the kernels that replace them") {
  for (const OpCase& row : op_table()) {
    INFO(describe(row));
    const Tensors inputs = trainable(row.draw(DType::f64));
    const auto results = [&] {
      Tensors all = gradients_of(row.op(inputs), inputs);
      all.push_back(row.op(row.draw(DType::f64)));
      return all;
    };
    const Tensors fused = results();
    PartsOnly mode;
    const Tensors parts = results();
    for (std::size_t i = 0; i < fused.size(); ++i) CHECK(relative_error(parts[i], fused[i]) <= tolerance(DType::f64));
  }
}

TEST_CASE("op table: every CPU kernel has a row") {
  OpNames names;
  for (const OpCase& row : op_table()) {
    row.op(row.draw(DType::f32));
    const Tensors inputs = trainable(row.draw(DType::f32));
    gradients_of(row.op(inputs), inputs);
  }
  // These have tests of their own, in random_test.cpp, optim_test.cpp, compiler_passes_test.cpp and predictor_test.cpp.
  names.seen.insert({"uniform", "normal", "bernoulli", "randint", "masked_scale", "sgd_update", "adam_update",
                     "rmsprop_update", "add_layer_norm", "letterbox", "suppress"});
  for (const std::string& kernel : backend_of(Device::cpu()).kernel_names()) {
    INFO(kernel);
    CHECK(names.seen.contains(kernel));
  }
}

TEST_CASE("op table: the rows reach every convolution algorithm on every instruction set") {
  for_each_isa([] {
    std::set<std::string> algorithms;
    for (const OpCase& row : op_table()) {
      if (row.name != "conv2d") continue;
      const Tensors inputs = laid_out(row.draw(DType::f32), Layout::channels_last);
      const Plan traced([&](const TensorTree& x) { return row.op(x.leaves()); }, inputs);
      const Plan folded(
          [&](const TensorTree& x) {
            Tensors arguments = inputs;
            arguments[0] = x.leaves()[0];
            return row.op(arguments);
          },
          inputs[0]);
      for (const Plan* plan : {&traced, &folded}) {
        for (const PlanStep& step : plan->steps()) algorithms.insert(step.algorithm);
      }
    }
    for (const std::string name : {"direct", "direct, padded", "depthwise", "depthwise, sliding", "winograd F(2,3)",
                                   "winograd F(4,3)", "winograd F(4,2), strided"}) {
      INFO(name);
      CHECK(algorithms.contains(name));
    }
    CHECK(algorithms.contains("winograd F(4,3), compact") == cpu::current_isa().starts_with("avx512"));
  });
}

}  // namespace
}  // namespace wick::test
