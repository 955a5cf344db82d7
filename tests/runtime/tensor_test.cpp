#include <wick/storage.h>
#include <wick/tensor_tree.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

Tensor counting(const Shape& shape) {
  return arange(TensorSpec::contiguous(shape, DType::f32, {}).numel(), DType::f32).view(shape);
}

TEST_CASE("factories choose PyTorch's dtypes and values") {
  CHECK(zeros({2}).dtype() == DType::f32);
  CHECK(full({2}, 3).dtype() == DType::i64);
  CHECK(full({2}, true).dtype() == DType::boolean);
  CHECK(tensor({1.5}).dtype() == DType::f32);
  CHECK(tensor({1}).dtype() == DType::i64);
  CHECK(values(ones({2}, DType::bf16)) == Values{1, 1});
  CHECK(values(arange(5, 0, -2)) == Values{5, 3, 1});
  CHECK(values(arange(0, 1, 0.25)) == Values{0, 0.25, 0.5, 0.75});
  CHECK_FAILS("do not lead from", arange(0, 5, -1));
  CHECK_FAILS("negative size", empty({2, -1}));
  CHECK_FAILS("too many elements", empty({1 << 30, 1 << 30, 1 << 30}));
  CHECK_THROWS_AS(empty({std::int64_t{1} << 55}), OutOfMemory);
}

TEST_CASE("dtypes promote as in PyTorch") {
  const auto of = [](DType dtype) { return ones({2}, dtype); };
  CHECK((of(DType::i64) + of(DType::f16)).dtype() == DType::f16);
  CHECK((of(DType::f16) + of(DType::bf16)).dtype() == DType::f32);
  CHECK((of(DType::boolean) + of(DType::u8)).dtype() == DType::u8);
  CHECK((of(DType::f16) * 2.5).dtype() == DType::f16);
  CHECK((of(DType::i32) * 2.5).dtype() == DType::f32);
  CHECK((of(DType::i32) * 2).dtype() == DType::i32);
  CHECK((of(DType::f32) + ones({}, DType::f64)).dtype() == DType::f32);
  CHECK((of(DType::i64) / of(DType::i64)).dtype() == DType::f32);
  CHECK(sum(of(DType::boolean)).item<std::int64_t>() == 2);
  CHECK((of(DType::f64) * 0.1)[0].item<double>() == 0.1);
  CHECK(parse_dtype("bf16") == DType::bf16);
  CHECK_FAILS("unknown dtype 'half'", parse_dtype("half"));
}

TEST_CASE("a view shares its base's memory") {
  const Tensor x = counting({2, 3});
  const Tensor column = x.transpose(0, 1)[1];
  CHECK(column.storage() == x.storage());
  CHECK(column.base().identity() == x.base().identity());
  column += 10;
  CHECK(values(x) == Values{0, 11, 2, 3, 14, 5});
  CHECK(x.to(DType::f32).identity() == x.identity());
  CHECK(x.clone().storage() != x.storage());
}

TEST_CASE("a view that cannot alias is a read-only copy") {
  const Tensor x = counting({2, 3}).transpose(0, 1);
  const Tensor flat = x.view({-1});
  CHECK(values(flat) == Values{0, 3, 1, 4, 2, 5});
  CHECK_FAILS("read-only copy", flat.zero_());
  CHECK_FAILS("read-only copy", flat.mutable_data<float>());
  CHECK(values(x.reshape({-1}).fill_(1)) == Values(6, 1));
  CHECK(counting({4, 6}).slice(1, 0, 3).view({2, 2, 3}).strides() == Shape{12, 6, 1});
}

TEST_CASE("raw access refuses what it would misread") {
  const Tensor x = counting({2, 3});
  const Tensor transposed = x.transpose(0, 1);
  const Tensor described = x.to(Device::meta());
  CHECK(x.data<float>()[4] == 4);
  CHECK_FAILS("not contiguous", transposed.data<float>());
  CHECK_FAILS("holds f32, not f64", x.data<double>());
  CHECK_FAILS("meta device", described.data<float>());
  CHECK_FAILS("no data to copy", described.cpu());
  CHECK_FAILS("not a single element", x.item<float>());
  CHECK_FAILS("undefined", Tensor().shape());
}

TEST_CASE("every writer raises the storage's version") {
  const Tensor x = zeros({4});
  const std::vector<std::function<void()>> writers{[&] { x.fill_(1); }, [&] { x[2] += 1; }, [&] { uniform_(x); },
                                                   [&] { x.mutable_data<float>()[0] = 1; }};
  for (const auto& write : writers) {
    const std::uint64_t before = x.storage()->version();
    write();
    CHECK(x.storage()->version() > before);
  }
}

TEST_CASE("an in-place op reads overlapping operands as they were") {
  const Tensor x = counting({40});
  x.slice(0, 1) += x.slice(0, 0, -1);
  for (std::int64_t i = 1; i < 40; ++i) CHECK(x[i].item<std::int64_t>() == 2 * i - 1);
  const Tensor square = counting({2, 2});
  CHECK(values(square.copy_(square.transpose(0, 1))) == Values{0, 2, 1, 3});
}

TEST_CASE("packed weights follow changes to the weight") {
  const Tensor x = ones({1, 2});
  const Tensor weight = ones({1, 2});
  CHECK(linear(x, weight).item<float>() == 2);
  weight *= 3;
  CHECK(linear(x, weight).item<float>() == 6);
  {
    const auto open = weight.mutable_data<float>();
    for (const float value : {4.0F, 5.0F}) {
      open[0] = value;
      CHECK(linear(x, weight).item<float>() == value + 3);
    }
  }
  std::array<float, 2> outside{1, 1};
  const Tensor borrowed = from_blob(outside.data(), {1, 2});
  CHECK(linear(x, borrowed).item<float>() == 2);
  outside[1] = 8;
  CHECK(linear(x, borrowed).item<float>() == 9);
}

TEST_CASE("a tree keeps its structure over other leaves") {
  const TensorTree tree = TensorTree::named({{"a", ones({1})}, {"b", std::vector{ones({2}), ones({3})}}});
  const TensorTree other = tree.with_leaves(std::vector{zeros({4}), zeros({5}), zeros({6})});
  CHECK(other.same_structure(tree));
  CHECK(other.at("b")[1].tensor().size(0) == 6);
  CHECK_FALSE(tree.same_structure(tree.leaves()));
  CHECK_FAILS("the names are: 'a' 'b'", tree.at("c"));
  CHECK_FAILS("expected one tensor", tree.tensor());
}

}  // namespace
}  // namespace wick::test
