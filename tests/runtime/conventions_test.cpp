#include <wick/autograd.h>

#include <cmath>

#include "../support/torch_results.h"

namespace wick::test {
namespace {

TEST_CASE_FIXTURE(TorchResults, "interpolate follows PyTorch in each mode") {
  using enum InterpolateMode;
  const std::vector<std::pair<std::string, InterpolateMode>> modes{{"nearest", nearest},
                                                                   {"nearest-exact", nearest_exact},
                                                                   {"area", area},
                                                                   {"bilinear", bilinear},
                                                                   {"bicubic", bicubic}};
  for (const auto& [name, mode] : modes) {
    for (const std::string variant : {" plain", " aligned", " antialias"}) {
      if (variant != " plain" && !name.starts_with("bi")) continue;
      const bool aligns = variant == " aligned";
      const bool antialiases = variant == " antialias";
      const std::string both = name + variant;
      check_same(both + " size", interpolate(given("image"), {{3, 12}, {}, mode, aligns, antialiases}));
      check_same(both + " factor", interpolate(given("image"), {{}, {1.7, 0.45}, mode, aligns, antialiases}));
    }
  }
}

TEST_CASE_FIXTURE(TorchResults, "subscripts follow PyTorch") {
  const Tensor x = arange(120).view({2, 3, 4, 5});
  const Tensor a = tensor({{0}, {-1}});
  const Tensor b = tensor({1, 3, 0});
  const Tensor mask = tensor({true, false, true});
  check_same("x[..., None, 1:-1:2]", x.index({Ellipsis, None, Slice(1, -1, 2)}));
  check_same("x[:, a, b]", x.index({Slice(), a, b}));
  check_same("x[a, :, b]", x.index({a, Slice(), b}));
  check_same("x[1, :, b, 2]", x.index({1, Slice(), b, 2}));
  check_same("x[:, mask, ..., -1]", x.index({Slice(), mask, Ellipsis, -1}));
  check_same("x[x % 7 == 0]", x[x % 7 == 0]);
  check_same("x[x % 7 == 0]", masked_select(x, x % 7 == 0));
  check_same("nonzero", nonzero(x % 17 == 0));
  x.index_put_({a, Slice(), b}, -arange(5));
  x.index_put_({Slice(), mask, 2}, 7);
  x.index_put_({x > 110}, 0);
  check_same("assigned", x);
}

TEST_CASE("an index out of range is refused, and nothing is written") {
  const Tensor x = zeros({2, 3});
  CHECK_FAILS("index 3 is out of range; it must be from 0 to 2", x.index({tensor({0}), tensor({3})}));
  CHECK_FAILS("index -4 is out of range", x.index({Slice(), tensor({-4})}));
  CHECK_FAILS("scatter_: index 2 is out of range", scatter_(x, 0, tensor({{0, 1, 2}}), 1));
  CHECK(values(x) == Values(6));
  CHECK_FAILS("embedding: index 2 is out of range", embedding(tensor({2}), x));
  CHECK_FAILS("one_hot: label 5 is out of range", one_hot(tensor({5}), 5));
  CHECK_FAILS("must be an integer", gather(x, 0, x));
  CHECK_FAILS("a mask of shape [3] does not fit", x[tensor({true, true, false})]);
  CHECK_FAILS("more indices", x.index({0, 0, 0}));
}

TEST_CASE_FIXTURE(TorchResults, "einsum follows PyTorch") {
  const Tensor a = given("a");
  const Tensor b = given("b");
  for (const char* equation : {"bii->bi", "bii", "bij->", "...ji"}) check_same(equation, einsum(equation, {a}));
  for (const char* equation : {"bij,bkj->bik", "...ij,...jk", "bij,bij->b", "bij,ckk->jc"})
    check_same(equation, einsum(equation, {a, b}));
  check_same("bij,bjk,cki->bc", einsum("bij, bjk, cki -> bc", {a, b, given("c")}));
  check_same("broadcast einsum", einsum("...j,...j->...", {a, b[0].slice(0, 0, 1)}));
  CHECK_FAILS("has 2 terms, but there are 1", einsum("ij,jk", {a}));
  CHECK_FAILS("'ij' does not fit shape [2, 3, 3]", einsum("ij", {a}));
  CHECK_FAILS("'b' stands for both 2 and 3", einsum("bij,ibk", {a, b}));
  CHECK_FAILS("result's 'z'", einsum("bij->z", {a}));
}

TEST_CASE_FIXTURE(TorchResults, "grouped attention and pooling indices follow PyTorch") {
  const Tensor keys = given("sequence").view({2, 2, 3, 2}).slice(0, 0, 1);
  check_same("grouped", scaled_dot_product_attention(given("sequence").view({1, 4, 3, 2}), keys, keys,
                                                     {.scale = 0.3, .enable_gqa = true}));
  check_same("indices",
             max_pool2d_with_indices(given("image"), 3, {.stride = 2, .padding = 1, .ceil_mode = true}).indices);
}

TEST_CASE("tensors print as in PyTorch") {
  CHECK(to_string(tensor({{1.0, -2.5}, {30.0, 0.125}})) == "tensor([[ 1.0000, -2.5000],\n        [30.0000,  0.1250]])");
  CHECK(to_string(arange(8).view({2, 2, 2})) ==
        "tensor([[[0, 1],\n         [2, 3]],\n\n        [[4, 5],\n         [6, 7]]])");
  CHECK(to_string(arange(2000)) == "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])");
  CHECK(to_string(tensor({1e-5, 1.0})) == "tensor([1.0000e-05, 1.0000e+00])");
  CHECK(to_string(ones({}, DType::bf16).requires_grad_()) == "tensor(1., dtype=bf16, requires_grad=true)");
  CHECK(to_string(tensor({true, false})) == "tensor([ true, false])");
  CHECK(to_string(empty({0, 3})) == "tensor([], size=[0, 3])");
  CHECK(to_string(empty({2}, Device::meta())) == "tensor(..., size=[2], device=meta)");
}

TEST_CASE("integers, bools and edge values follow PyTorch") {
  const Tensor x = tensor({-7, 7, 0});
  CHECK(values(floor_divide(x, 2)) == Values{-4, 3, 0});
  CHECK(values(x % -4) == Values{-3, -1, 0});
  CHECK(values(pow(x, 3)) == Values{-343, 343, 0});
  CHECK(values(x < 0.5) == Values{1, 0, 1});
  CHECK(values(~x) == Values{6, -8, -1});
  CHECK(values(logical_xor(x, x > 0)) == Values{1, 0, 0});
  CHECK_FAILS("divided by zero", 1 % x);
  CHECK_FAILS("no negative whole powers", pow(x, -1));
  CHECK_FAILS("not bool", where(x, 1, 2));
  CHECK(all(full({2}, 0.1, DType::bf16) == 0.1).item<bool>());
  CHECK((ones({}, DType::bf16) * 2.5).dtype() == DType::bf16);
  CHECK(values(log2(tensor({8.0, 1024.0}))) == Values{3, 10});
  CHECK(values(linspace(0, 1, 3)) == Values{0, 0.5, 1});
  CHECK(values(eye(2, 3)) == Values{1, 0, 0, 0, 1, 0});

  const Tensor odd = tensor({std::nan(""), HUGE_VAL, -1.0, -HUGE_VAL});
  CHECK(values(isfinite(odd)) == Values{0, 0, 1, 0});
  CHECK(values(isinf(odd)) == Values{0, 1, 0, 1});
  CHECK(values(nan_to_num(odd, 5, 6, 7)) == Values{5, 6, -1, 7});
  CHECK(values(argsort(odd)) == Values{3, 2, 1, 0});
  CHECK(values(isclose(odd, odd + 1e-6)) == Values{0, 1, 1, 1});
  CHECK(logsumexp(full({2}, -HUGE_VAL)).item<double>() == -HUGE_VAL);
  CHECK(var(arange(5000.0) / 4 + 1e6).item<double>() == doctest::Approx(5000.0 * 5001 / 12 / 16).epsilon(1e-6));
}

TEST_CASE("gradients at zeros and ties are PyTorch's") {
  const auto gradient = [](const Values& at, const std::function<Tensor(const Tensor&)>& function) {
    const Tensor x = tensor(at).requires_grad_();
    return values(autograd::grad({sum(function(x))}, {x})[0]);
  };
  CHECK(gradient({2, 0, 3}, [](const Tensor& x) { return prod(x); }) == Values{0, 6, 0});
  CHECK(gradient({0, 0, 3}, [](const Tensor& x) { return prod(x); }) == Values{0, 0, 0});
  CHECK(gradient({0, 0}, [](const Tensor& x) { return norm(x) + norm(x, 3) + std(x); }) == Values{0, 0});
  CHECK(gradient({1, 1, 0}, [](const Tensor& x) { return amax(x); }) == Values{0.5, 0.5, 0});
  CHECK(gradient({1, 1, 0}, [](const Tensor& x) { return max(x, 0).values; }) == Values{1, 0, 0});
  CHECK(gradient({1, 1, 0}, [](const Tensor& x) { return max_pool1d(x.view({1, 3}), 3); }) == Values{1, 0, 0});
  CHECK(gradient({0, 1}, [](const Tensor& x) { return relu(x) + abs(x) + clamp(x, 0, 1) + pow(x, 0); }) ==
        Values{1, 3});
  CHECK(gradient({1, 2, 3}, [](const Tensor& x) {
          return embedding(tensor({0, 1, 1, 2}), x.view({3, 1}), -1);
        }) == Values{1, 2, 0});
}

}  // namespace
}  // namespace wick::test
