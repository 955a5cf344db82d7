#include "table.h"

namespace wick::test {
namespace {

/// A case whose result of `shape` takes each element from the input at `source(index)`.
void add_rearrangement(OpTable& table, const std::string& name, const Shape& input, const Shape& shape,
                       const std::function<Tensor(const Tensor&)>& op,
                       const std::function<Shape(const Shape&)>& source) {
  table.push_back({name,
                   {{input, -100, 100}},
                   [=](const Tensors& x) { return op(x[0]); },
                   [=](const Arrays& x) { return generate(shape, [&](const Shape& i) { return x[0][source(i)]; }); },
                   true});
}

// clang-format off
#define OP(...) [](const Tensor& x) { return __VA_ARGS__; }
#define FROM(...) [](const Shape& i) { return Shape{__VA_ARGS__}; }
// clang-format on

}  // namespace

void add_shape_cases(OpTable& table) {
  add_rearrangement(table, "clone", {3, 41, 67}, {3, 41, 67}, OP(x.clone()), FROM(i));
  add_rearrangement(table, "channels last", {2, 3, 37, 35}, {2, 3, 37, 35},
                    OP(x.contiguous(MemoryFormat::channels_last)), FROM(i));
  add_rearrangement(table, "transpose", {131, 257}, {257, 131}, OP(x.transpose(0, 1).contiguous()), FROM(i[1], i[0]));
  add_rearrangement(table, "permute", {2, 3, 5}, {5, 2, 3}, OP(x.permute({2, 0, -2})), FROM(i[1], i[2], i[0]));
  add_rearrangement(table, "reshape", {4, 6}, {3, 8}, OP(x.reshape({-1, 8})),
                    FROM((i[0] * 8 + i[1]) / 6, (i[0] * 8 + i[1]) % 6));
  add_rearrangement(table, "flatten", {2, 3, 4, 1}, {2, 12}, OP(x.flatten(1)), FROM(i[0], i[1] / 4, i[1] % 4, 0));
  add_rearrangement(table, "squeeze", {3, 1, 2}, {1, 3, 2}, OP(x.squeeze(1).unsqueeze(0)), FROM(i[1], 0, i[2]));
  add_rearrangement(table, "expand", {3, 1}, {2, 3, 17}, OP(x.expand({2, -1, 17})), FROM(i[1], 0));
  add_rearrangement(table, "slice", {5, 11}, {5, 3}, OP(x.slice(1, -9, 10, 3)), FROM(i[0], 2 + 3 * i[1]));
  add_rearrangement(table, "empty slice", {5, 11}, {0, 11}, OP(x.slice(0, 4, 2)), FROM(i));
  add_rearrangement(table, "select", {4, 5, 3}, {4, 3}, OP(x.select(1, -2)), FROM(i[0], 3, i[1]));
  add_rearrangement(table, "diagonal", {4, 2, 5}, {2, 3}, OP(x.diagonal(-1, 0, 2)), FROM(i[1] + 1, i[0], i[1]));
  add_rearrangement(table, "movedim", {2, 6}, {3, 2, 2}, OP(x.unflatten(1, {2, -1}).movedim(2, 0)),
                    FROM(i[1], i[2] * 3 + i[0]));
  add_rearrangement(table, "chunk", {2, 7}, {2, 4}, OP(cat({chunk(x, 3, 1)[2], split(x, 3, 1)[0]}, 1)),
                    FROM(i[0], (i[1] + 6) % 7));
  add_rearrangement(table, "unbind", {3, 2}, {2, 3}, OP(stack(unbind(x), 1)), FROM(i[1], i[0]));
  add_rearrangement(table, "repeat", {2, 3}, {2, 2, 9}, OP(repeat(x, {2, 1, 3})), FROM(i[1], i[2] % 3));
  add_rearrangement(table, "repeat_interleave", {2, 3}, {6, 3}, OP(repeat_interleave(x, 3, 0)), FROM(i[0] / 3, i[1]));
  add_rearrangement(table, "flip", {3, 2, 5}, {3, 2, 5}, OP(flip(x, {0, -1})), FROM(2 - i[0], i[1], 4 - i[2]));
  add_rearrangement(table, "roll", {3, 5}, {3, 5}, OP(roll(x, {1, -7}, {0, 1})), FROM((i[0] + 2) % 3, (i[1] + 2) % 5));
  add_rearrangement(table, "reflect", {2, 4}, {2, 6}, OP(pad(x, {2, 0}, {PadMode::reflect})),
                    FROM(i[0], std::abs(i[1] - 2)));
  add_rearrangement(table, "replicate", {3, 2}, {5, 2}, OP(pad(x, {0, 0, -1, 3}, {PadMode::replicate})),
                    FROM(i[0] == 0 ? 1 : 2, i[1]));
  add_rearrangement(table, "circular", {4}, {7}, OP(pad(x, {1, 2}, {PadMode::circular})), FROM((i[0] + 3) % 4));
  add_rearrangement(table, "pixel_shuffle", {2, 8, 3, 2}, {2, 2, 6, 4}, OP(pixel_shuffle(x, 2)),
                    FROM(i[0], i[1] * 4 + i[2] % 2 * 2 + i[3] % 2, i[2] / 2, i[3] / 2));
  add_rearrangement(table, "pixel_shuffle", {2, 36, 3, 5}, {2, 9, 6, 10}, OP(pixel_shuffle(x, 2)),
                    FROM(i[0], i[1] * 4 + i[2] % 2 * 2 + i[3] % 2, i[2] / 2, i[3] / 2));
  add_rearrangement(table, "pixel_unshuffle", {2, 6, 4}, {8, 3, 2}, OP(pixel_unshuffle(x, 2)),
                    FROM(i[0] / 4, i[1] * 2 + i[0] / 2 % 2, i[2] * 2 + i[0] % 2));

  table.push_back({"pad",
                   {{{2, 3, 4}}},
                   [](const Tensors& x) {
                     return pad(x[0], {1, -1, 0, 2}, {.value = 9});
                   },
                   [](const Arrays& x) {
                     return generate({2, 5, 4}, [&](const Shape& i) {
                       return i[1] > 2 || i[2] == 0 ? 9 : x[0][with(i, 2, i[2] - 1)];
                     });
                   },
                   true});
  table.push_back(
      {"tril and triu",
       {{{2, 4, 5}}},
       [](const Tensors& x) { return triu(tril(x[0], 1), -1); },
       [](const Arrays& x) {
         return generate({2, 4, 5}, [&](const Shape& i) { return std::abs(i[1] - i[2]) <= 1 ? x[0][i] : 0; });
       },
       true});
  table.push_back({"cat",
                   {{{2, 3, 4, 5}}, {{2, 0, 4, 5}}, {{2, 18, 4, 5}}},
                   [](const Tensors& x) { return cat(x, 1); },
                   [](const Arrays& x) {
                     return generate({2, 21, 4, 5},
                                     [&](const Shape& i) { return i[1] < 3 ? x[0][i] : x[2][with(i, 1, i[1] - 3)]; });
                   },
                   true});
  table.push_back({"stack",
                   {{{3, 5}}, {{3, 5}}},
                   [](const Tensors& x) { return stack(x, -1); },
                   [](const Arrays& x) {
                     return generate({3, 5, 2}, [&](const Shape& i) { return x[i[2]][{i[0], i[1]}]; });
                   },
                   true});
  table.push_back({"slice assignment",
                   {{{4, 9}}, {{4, 1}}},
                   [](const Tensors& x) {
                     Tensor y = x[0].clone();
                     y.slice(1, 2, 5).copy_(x[1]);
                     y[0].fill_(7);
                     return y;
                   },
                   [](const Arrays& x) {
                     return generate({4, 9}, [&](const Shape& i) {
                       return i[0] == 0 ? 7 : i[1] >= 2 && i[1] < 5 ? x[1][i] : x[0][i];
                     });
                   },
                   true});
}

}  // namespace wick::test
