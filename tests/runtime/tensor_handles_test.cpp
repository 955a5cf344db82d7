#include <wick/nn.h>
#include <wick/tensor_handles.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

TEST_CASE("swap_tensors exchanges everything under all handles") {
  const Tensor a = ones({2}).requires_grad_();
  const std::vector handles{a};
  sum(a * 3).backward();
  const Tensor b = arange(3);
  swap_tensors(a, b);
  CHECK(
      (values(handles[0]) == Values{0, 1, 2} && a.dtype() == DType::i64 && !a.requires_grad() && !a.grad().defined()));
  sum(b).backward();
  CHECK(values(b.grad()) == Values{4, 4});

  const Tensor part = a.slice(0, 1);
  swap_tensors(part, part.base());
  CHECK((values(a) == Values{1, 2} && values(part) == Values{0, 1, 2}));
}

TEST_CASE("swap_tensors is refused while autograd holds a view, and a compiled model notices it") {
  const auto model = std::make_shared<nn::Linear>(1, 1, nn::LinearOptions{.bias = false});
  {
    const Tensor view = model->weight.view({1});
    CHECK_FAILS("autograd holds the tensor", swap_tensors(model->weight, ones({1, 1})));
    CHECK_FAILS("autograd holds the tensor", swap_tensors(ones({1}), view));
  }
  nn::Compiled compiled(model);
  const InferenceMode inference;
  compiled.eval()(ones({1}));
  swap_tensors(model->weight, full({1, 1}, 7.0));
  CHECK(compiled(ones({1})).item<float>() == 7);
}

TEST_CASE("a weak reference does not keep its tensor") {
  Tensor x = ones({2});
  const TensorWeakRef weak(x);
  CHECK(weak().identity() == x.identity());
  x = {};
  CHECK((!weak().defined() && !TensorWeakRef()().defined()));
}

TEST_CASE("to() copies once, and not at all if there is nothing to change") {
  const Tensor x = tensor({1, 2}, {DType::f32, Device::cpu()});
  CHECK((x.cpu().identity() == x.identity() && x.to(Device::cpu(), DType::f32).identity() == x.identity()));
  nn::Linear model(2, 2);
  const auto storage = model.weight.storage();
  CHECK(model.cpu().to(DType::f32).parameters()[0].storage() == storage);
  CHECK(model.to(Device::meta(), DType::f16).parameters()[0].spec() ==
        TensorSpec::contiguous({2, 2}, DType::f16, Device::meta()));
}

}  // namespace
}  // namespace wick::test
