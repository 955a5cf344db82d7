#include "../support/testing.h"

namespace wick::test {
namespace {

TEST_CASE("errors of views name the shapes") {
  const Tensor x = zeros({2, 3});
  CHECK_FAILS("view: shape [4] does not fit the 6 elements", x.view({4}));
  CHECK_FAILS("may hold one -1", x.reshape({-1, -1}));
  CHECK_FAILS("must name each dimension", x.permute({0, 0}));
  CHECK_FAILS("cannot be broadcast to [2, 4]", x.expand({2, 4}));
  CHECK_FAILS("index 2 is out of range", x[2]);
  CHECK_FAILS("dimension 2 is out of range; it must be from -2 to 1", x.size(2));
  CHECK_FAILS("step must be positive", x.slice(0, 0, 2, 0));
  CHECK_FAILS("cat: shapes [2, 3] and [2, 4] differ", cat({x, zeros({2, 4})}));
  CHECK_FAILS("list of tensors is empty", stack({}));
}

TEST_CASE("errors of pointwise ops and reductions name the cause") {
  const Tensor x = zeros({2, 3});
  CHECK_FAILS("add: shapes [2, 3] and [2] do not broadcast", x + zeros({2}));
  CHECK_FAILS("cannot overwrite a tensor of shape [3]", x[0] += x);
  CHECK_FAILS("a f32 result cannot overwrite a i64 tensor", zeros({2}, DType::i64) += 0.5);
  CHECK_FAILS("expanded tensor", x[0].expand({2, 3}) += 1);
  CHECK_FAILS("NoGrad", zeros({2}).requires_grad_() += 1);
  CHECK_FAILS("not defined for bool", -zeros({2}, DType::boolean));
  CHECK_FAILS("name one of them twice", sum(x, {1, -1}));
  CHECK_FAILS("no element to pick", amax(zeros({2, 0}), {1}));
  CHECK_FAILS("mean: needs a floating tensor", mean(zeros({2}, DType::i64)));
}

TEST_CASE("errors of products and windows name the operands") {
  const Tensor images = zeros({1, 4, 8, 8});
  const Tensor weight = zeros({16, 4, 3, 3});
  CHECK_FAILS("conv2d: input has 4 channels but the weight [16, 3, 3, 3] expects 3",
              conv2d(images, zeros({16, 3, 3, 3})));
  CHECK_FAILS("the bias has shape [3]", conv2d(images, weight, zeros({3})));
  CHECK_FAILS("the input is f32 but another operand is f64", conv2d(images, weight.to(DType::f64)));
  CHECK_FAILS("does not fit an input", conv2d(images, weight, {}, {.dilation = 4}));
  CHECK_FAILS("must be from 1", conv2d(images, weight, {}, {.stride = 0}));
  CHECK_FAILS("does not divide into 3 groups", conv2d(images, weight, {}, {.groups = 3}));
  CHECK_FAILS("must be [N, C, H, W]", conv2d(zeros({8, 8}), weight));
  CHECK_FAILS("at most half the kernel", max_pool2d(images, 2, {.padding = 2}));
  CHECK_FAILS("expects 4 features", linear(zeros({2, 3}), zeros({5, 4})));
  CHECK_FAILS("[2, 3] and [2, 3] cannot be multiplied", matmul(zeros({2, 3}), zeros({2, 3})));
  CHECK_FAILS("input has 4 channels", batch_norm(images, zeros({3}), ones({3})));
  CHECK_FAILS("more than one value per channel", batch_norm(zeros({1, 4}), {}, {}, {}, {}, {.training = true}));
}

}  // namespace
}  // namespace wick::test
