#include <set>

#include "device.h"

namespace wick::test {
namespace {

TEST_SUITE_BEGIN("ops");

DEVICE_TEST("every kernel of the CPU has a counterpart") {
  // A primitive op has no other way to run, so the CPU has them all.
  std::vector<std::string> expected = backend_of(Device::cpu()).kernel_names();
  for (const char* composite : {"flip", "true_coordinates", "bilinear_sample"})
    std::erase(expected, composite);  // these run in parts
  CHECK(backend_of(device()).kernel_names() == expected);
}

DEVICE_TEST("op table: every dtype and layout agrees with the reference") {
  for (const OpCase& row : op_table()) {
    for (const DType dtype : {DType::f32, DType::bf16, DType::f16, DType::f64, DType::i64, DType::i32, DType::i8}) {
      if (!is_floating_point(dtype) && !row.integers) continue;
      const Tensors inputs = row.draw(dtype);
      const Array expected = reference_for(row, inputs);
      for (const Layout layout : kLayouts) {
        INFO(describe(row), " in ", std::string(to_string(dtype)), ", layout ", static_cast<int>(layout));
        const Tensors arguments = laid_out(on(device(), inputs), layout);
        Tensor result;
        CHECK(error_of([&] { result = row.op(arguments); }) == "no error");
        if (!result.defined()) continue;
        CHECK(result.device() == device());
        CHECK(relative_error(Array::of(result), expected) <= tolerance(dtype));
        for (std::size_t i = 0; i < inputs.size(); ++i) CHECK(relative_error(arguments[i], inputs[i]) == 0);
      }
    }
  }
}

DEVICE_TEST("op table: compiled plans agree with the reference") {
  for (const OpCase& row : op_table()) {
    if (row.reads_values) continue;
    for (const DType dtype : {DType::f32, DType::f64, DType::f16}) {
      INFO(describe(row), " in ", std::string(to_string(dtype)));
      const Array expected = reference_for(row, row.draw(dtype));
      const Tensors inputs = on(device(), row.draw(dtype));
      CHECK(relative_error(Array::of(run_compiled(row, laid_out(inputs, Layout::channels_last), 1)), expected) <=
            tolerance(dtype));
      CHECK(relative_error(Array::of(run_compiled(row, laid_out(inputs, Layout::gapped), inputs.size())), expected) <=
            tolerance(dtype));
    }
  }
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("gradients");

DEVICE_TEST("op table: gradients agree with the CPU's in f64") {
  for (const OpCase& row : op_table()) {
    for (const auto& [dtype, limit] : {std::pair(DType::f64, 1e-12), {DType::f32, 2e-5}, {DType::bf16, 3e-2}}) {
      if (dtype == DType::bf16 && row.rounds_before_a_kink) continue;
      const std::string name(to_string(dtype));
      for (const Layout layout : {Layout::channels_last, Layout::gapped}) {
        INFO(describe(row), " in ", name, ", layout ", static_cast<int>(layout));
        check_against_cpu(row.op, laid_out(on(device(), row.draw(dtype)), layout), limit);
      }
    }
  }
}

DEVICE_TEST("op table: deterministic mode gives the same bits twice") {
  use_deterministic_algorithms();
  for (const OpCase& row : op_table()) {
    INFO(describe(row));
    const Tensors inputs = trainable(on(device(), row.draw(DType::f32)));
    const Tensors first = gradients_of(row.op(inputs), inputs);
    const Tensors second = gradients_of(row.op(inputs), inputs);
    for (std::size_t i = 0; i < first.size(); ++i) CHECK(relative_error(second[i], first[i]) == 0);
  }
  unset_deterministic();
}

TEST_SUITE_END();

}  // namespace
}  // namespace wick::test
