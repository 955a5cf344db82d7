#include <cmath>

#include "table.h"

namespace wick::test {
namespace {

Array convolve(const Array& x, const Array& weight, const Array* bias, const Conv2dOptions& options) {
  const auto side = [&](std::int64_t dim, std::int64_t Size2::*axis) {
    const std::int64_t reach = options.dilation.*axis * (weight.size(dim) - 1) + 1;
    return (x.size(dim) + 2 * options.padding.*axis - reach) / options.stride.*axis + 1;
  };
  const std::int64_t depth = weight.size(1);
  const Size2 kernel{weight.size(2), weight.size(3)};
  const Size2 image{x.size(2), x.size(3)};
  return generate({x.size(0), weight.size(0), side(2, &Size2::h), side(3, &Size2::w)}, [&](const Shape& i) {
    const std::int64_t first_channel = i[1] / (weight.size(0) / options.groups) * depth;
    double sum = bias != nullptr ? bias->values[i[1]] : 0;
    for (std::int64_t tap = 0; tap < kernel.area(); ++tap) {
      const std::int64_t row = i[2] * options.stride.h - options.padding.h + tap / kernel.w * options.dilation.h;
      const std::int64_t column = i[3] * options.stride.w - options.padding.w + tap % kernel.w * options.dilation.w;
      if (row < 0 || row >= image.h || column < 0 || column >= image.w) continue;
      for (std::int64_t c = 0; c < depth; ++c) {
        sum += x.values[((i[0] * x.shape[1] + first_channel + c) * image.h + row) * image.w + column] *
               weight.values[(i[1] * depth + c) * kernel.area() + tap];
      }
    }
    return sum;
  });
}

/// Keeps a sum over the weight's inner dimensions near 1, which f16 can hold.
Input weight_of(const Shape& shape) {
  double terms = 1;
  for (std::size_t d = 1; d < shape.size(); ++d) terms *= static_cast<double>(std::max<std::int64_t>(shape[d], 1));
  return {shape, -1 / std::sqrt(terms), 1 / std::sqrt(terms)};
}

struct Convolution {
  Shape input;
  Shape weight;
  Conv2dOptions options{};
};

void add_convolution(OpTable& table, const Convolution& form, bool has_bias) {
  OpCase row{
      "conv2d",
      {{form.input}, weight_of(form.weight)},
      [=](const Tensors& x) { return conv2d(x[0], x[1], has_bias ? x[2] : Tensor(), form.options); },
      [=](const Arrays& x) { return convolve(x[0], x[1], has_bias ? &x[2] : nullptr, form.options); },
  };
  if (has_bias) row.inputs.push_back({{form.weight[0]}, -1, 1});
  table.push_back(row);
}

/// With all that a compiled convolution does in registers, and then a step that it does not.
void add_fused_convolution(OpTable& table, const Convolution& form, bool is_capped) {
  const Shape output = convolve(Array::zeros(form.input), Array::zeros(form.weight), nullptr, form.options).shape;
  const Input per_channel{{form.weight[0], 1, 1}};
  table.push_back({"conv2d with an epilogue",
                   {{form.input}, weight_of(form.weight), {{form.weight[0]}}, per_channel, per_channel, {output}},
                   [=](const Tensors& x) {
                     const Tensor sum = addcmul(x[3], conv2d(x[0], x[1], x[2], form.options), x[4]) + x[5] * 4;
                     return silu(is_capped ? relu6(sum) : relu(sum));
                   },
                   [=](const Arrays& x) {
                     const Array y = convolve(x[0], x[1], &x[2], form.options);
                     return generate(output, [&](const Shape& i) {
                       const double value =
                           std::clamp(x[3][i] + y[i] * x[4][i] + x[5][i] * 4, 0.0, is_capped ? 6 : HUGE_VAL);
                       return value / (1 + std::exp(-value));
                     });
                   }});
  table.back().rounds_before_a_kink = true;
}

void add_transposed(OpTable& table, const Shape& input, const Shape& weight, const ConvTranspose2dOptions& options) {
  const auto side = [&](std::int64_t dim, std::int64_t Size2::*axis) {
    return (input[dim] - 1) * options.stride.*axis - 2 * options.padding.*axis +
           options.dilation.*axis * (weight[dim] - 1) + options.output_padding.*axis + 1;
  };
  const Shape output{input[0], weight[1] * options.groups, side(2, &Size2::h), side(3, &Size2::w)};
  table.push_back({"conv_transpose2d",
                   {{input}, weight_of(weight), {{output[1]}}},
                   [=](const Tensors& x) { return conv_transpose2d(x[0], x[1], x[2], options); },
                   [=](const Arrays& x) {
                     Array y = generate(output, [&](const Shape& i) { return x[2].values[i[1]]; });
                     for_each_index(input, [&](const Shape& i) {
                       for_each_index(with(weight, 0, 1), [&](const Shape& k) {
                         const std::int64_t row =
                             i[2] * options.stride.h - options.padding.h + k[2] * options.dilation.h;
                         const std::int64_t column =
                             i[3] * options.stride.w - options.padding.w + k[3] * options.dilation.w;
                         if (row < 0 || row >= output[2] || column < 0 || column >= output[3]) return;
                         y[{i[0], i[1] / (input[1] / options.groups) * weight[1] + k[1], row, column}] +=
                             x[0][i] * x[1][with(k, 0, i[1])];
                       });
                     });
                     return y;
                   }});
}

void add_convolutions(OpTable& table) {
  const std::vector<Convolution> forms{
      // Few input channels.
      {{2, 3, 23, 20}, {19, 3, 7, 7}, {.stride = 2, .padding = 3}},
      {{1, 1, 9, 8}, {4, 1, 3, 3}},
      {{1, 5, 9, 12}, {33, 5, 2, 3}, {.stride = {1, 2}, .padding = {0, 2}, .dilation = {2, 1}}},
      // Direct.
      {{2, 17, 5, 7}, {70, 17, 1, 1}},
      {{1, 16, 9, 9}, {8, 16, 1, 1}, {.stride = 2}},
      {{1, 16, 4, 5}, {8, 16, 1, 1}, {.padding = 2}},
      {{3, 20, 11, 10}, {35, 20, 3, 3}, {.stride = 2, .padding = 1}},
      {{1, 18, 12, 13}, {5, 18, 3, 2}, {.stride = {3, 1}, .padding = {4, 1}, .dilation = {2, 3}}},
      {{1, 16, 5, 5}, {3, 16, 5, 5}},
      {{1, 200, 5, 4}, {66, 200, 3, 3}, {.stride = 2, .padding = 1}},
      {{1, 1100, 3, 3}, {65, 1100, 1, 1}},
      {{1, 16, 31, 29}, {24, 16, 1, 1}},
      // Grouped and depthwise.
      {{2, 12, 7, 6}, {18, 4, 3, 3}, {.padding = 1, .groups = 3}},
      {{1, 34, 6, 6}, {38, 17, 1, 1}, {.groups = 2}},
      {{1, 5, 7, 6}, {10, 1, 3, 3}, {.padding = 1, .groups = 5}},
      {{2, 37, 9, 11}, {37, 1, 3, 3}, {.padding = 1, .groups = 37}},
      {{1, 16, 13, 12}, {16, 1, 5, 5}, {.stride = 2, .padding = 4, .dilation = 2, .groups = 16}},
      // Winograd: whole and ragged tiles, several panels and blocks, and small maps.
      {{1, 32, 16, 16}, {32, 32, 3, 3}, {.padding = 1}},
      {{2, 21, 19, 22}, {27, 21, 3, 3}, {.padding = 1}},
      {{1, 35, 17, 15}, {70, 35, 3, 3}},
      {{1, 24, 13, 14}, {17, 24, 3, 3}, {.padding = {2, 3}}},
      {{1, 96, 7, 7}, {80, 96, 3, 3}, {.padding = 1}},
      {{2, 32, 3, 8}, {21, 32, 3, 3}, {.padding = 1}},
      {{3, 48, 1, 2}, {48, 48, 3, 3}, {.padding = 1}},
      {{1, 40, 6, 5}, {43, 40, 3, 3}, {.padding = 1}},
      {{0, 16, 5, 5}, {8, 16, 3, 3}},
      // For the gradients: enough windows to share out, several blocks of weights, and a kernel that is mostly padding.
      {{4, 16, 30, 31}, {16, 16, 3, 3}, {.padding = 1}},
      {{2, 80, 14, 13}, {72, 80, 3, 3}, {.padding = 1}},
      {{3, 2, 30, 29}, {6, 2, 3, 3}, {.padding = 1}},
      {{5, 70, 15, 16}, {70, 1, 3, 3}, {.padding = 1, .groups = 70}},
      {{4, 18, 2, 2}, {200, 18, 3, 3}, {.stride = 2, .padding = 1}},
      {{1, 16, 10, 3}, {4, 16, 9, 9}, {.padding = 4}},
      // Thin images with long lines, whose weight gradient reads them in place.
      {{2, 3, 8, 50}, {80, 3, 3, 5}, {.stride = 2, .padding = 2, .dilation = {2, 1}}},
      {{1, 1, 4, 120}, {16, 1, 2, 3}},
      // Winograd at stride 2.
      {{2, 19, 31, 29}, {83, 19, 3, 3}, {.stride = 2, .padding = 1}},
      {{1, 32, 33, 48}, {32, 32, 3, 3}, {.stride = 2, .padding = {0, 2}}},
      // Depthwise, for each width and stride that slides.
      {{2, 19, 9, 21}, {19, 1, 3, 3}, {.stride = 2, .padding = 1, .groups = 19}},
      {{1, 33, 7, 7}, {33, 1, 5, 5}, {.padding = 2, .groups = 33}},
      {{1, 16, 8, 23}, {16, 1, 2, 5}, {.stride = {3, 2}, .padding = {0, 3}, .dilation = {2, 1}, .groups = 16}},
      {{1, 9, 8, 17}, {9, 1, 7, 7}, {.groups = 9}},
      {{1, 20, 6, 18}, {20, 1, 7, 7}, {.stride = 2, .padding = 3, .groups = 20}},
      // Winograd in groups, wide and merged.
      {{1, 66, 17, 18}, {40, 33, 3, 3}, {.padding = 1, .groups = 2}},
      {{1, 48, 20, 19}, {48, 4, 3, 3}, {.padding = 1, .groups = 12}},
      // Several blocks in narrow groups; products wider than the inputs that they replace; an odd depth for one vector.
      {{2, 57, 30, 27}, {39, 19, 3, 3}, {.padding = 1, .groups = 3}},
      {{1, 17, 21, 22}, {56, 17, 3, 3}, {.padding = 1}},
      {{2, 35, 9, 9}, {7, 35, 1, 1}, {}},
  };
  for (std::size_t i = 0; i < forms.size(); ++i) add_convolution(table, forms[i], i % 3 != 2);
  for (const std::size_t i : {0, 3, 6, 12, 15, 18, 21, 28, 33, 40, 41})
    add_fused_convolution(table, forms[i], i % 2 == 1);
}

/// The product of the last two dimensions, broadcast to `shape`.
Array multiply(const Array& a, const Array& b, const Shape& shape) {
  return generate(shape, [&](const Shape& i) {
    double sum = 0;
    for (std::int64_t k = 0; k < a.size(-1); ++k) sum += a[with(i, -1, k)] * b[with(i, -2, k)];
    return sum;
  });
}

void add_linear(OpTable& table, const Shape& input, std::int64_t features) {
  table.push_back({"linear",
                   {{input}, weight_of({features, input.back()}), {{features}}},
                   [](const Tensors& x) { return linear(x[0], x[1], x[2]); },
                   [=](const Arrays& x) {
                     return generate(with(input, -1, features), [&](const Shape& i) {
                       double sum = x[2][i];
                       for (std::int64_t k = 0; k < input.back(); ++k)
                         sum += x[0][with(i, -1, k)] * x[1][{i.back(), k}];
                       return sum;
                     });
                   }});
}

/// `a` and `b` are the operands as matrices, `product` is theirs, and the others are the shapes that the op sees.
void add_matmul(OpTable& table, const Shape& left, const Shape& right, const Shape& result, const Shape& a,
                const Shape& b, const Shape& product) {
  table.push_back({"matmul",
                   {{left, -1, 1}, {right, -1, 1}},
                   [](const Tensors& x) { return matmul(x[0], x[1]); },
                   [=](const Arrays& x) {
                     return Array{result, multiply({a, x[0].values}, {b, x[1].values}, product).values};
                   }});
}

}  // namespace

void add_product_cases(OpTable& table) {
  add_convolutions(table);
  add_transposed(table, {2, 6, 4, 5}, {6, 19, 3, 3}, {.stride = 2, .padding = 1, .output_padding = 1});
  add_transposed(table, {1, 5, 3, 4}, {5, 3, 2, 1}, {.stride = {3, 2}, .output_padding = {2, 0}});
  add_transposed(table, {1, 8, 5, 4}, {8, 3, 3, 4},
                 {.stride = {2, 4}, .padding = {3, 1}, .output_padding = {2, 1}, .groups = 2, .dilation = {3, 2}});
  add_transposed(table, {2, 17, 4, 4}, {17, 1, 4, 4}, {.stride = 2, .padding = 1, .groups = 17});
  add_transposed(table, {1, 16, 11, 12}, {16, 16, 6, 6}, {.stride = 2, .padding = 2});
  table.push_back(
      {"conv1d",
       {{{2, 4, 17}}, weight_of({6, 2, 3})},
       [](const Tensors& x) {
         return conv1d(x[0], x[1], {}, {2, 1, 1, 2});
       },
       [](const Arrays& x) {
         return Array{
             {2, 6, 9},
             convolve({{2, 4, 1, 17}, x[0].values}, {{6, 2, 1, 3}, x[1].values}, nullptr, {2, {0, 1}, 1, 2}).values};
       }});
  for (const Shape& batch : {Shape{3, 4}, Shape{2, 3, 4}}) {
    const Shape product = with(batch, -1, 5);
    table.push_back({"addmm",
                     {{{5}}, {batch}, {with(product, -2, 4)}},
                     [](const Tensors& x) { return (x[1].dim() == 2 ? addmm : baddbmm)(x[0], x[1], x[2], 0.5, -2); },
                     [=](const Arrays& x) {
                       const Array y = multiply(x[1], x[2], product);
                       return generate(product, [&](const Shape& i) { return x[0][i] / 2 - 2 * y[i]; });
                     }});
  }
  table.push_back({"einsum",
                   {{{2, 3, 4}}, {{2, 4, 5}}},
                   [](const Tensors& x) { return einsum("bik,bkj->bij", x); },
                   [](const Arrays& x) {
                     return multiply(x[0], x[1], {2, 3, 5});
                   }});

  // Every height and width of the register tile.
  for (std::int64_t rows = 1; rows <= 9; ++rows) {
    for (const std::int64_t features : {7, 24, 41, 64}) add_linear(table, {rows, 5}, features);
  }
  add_linear(table, {37}, 130);
  add_linear(table, {2, 3, 1300}, 67);
  add_linear(table, {205, 33}, 1);
  add_linear(table, {1100, 6}, 4);
  add_linear(table, {0, 4}, 3);
  add_linear(table, {3, 0}, 5);
  add_linear(table, {3, 4}, 0);

  const auto add_matrices = [&](const Shape& a, const Shape& b, const Shape& product) {
    add_matmul(table, a, b, product, a, b, product);
  };
  add_matrices({13, 21}, {21, 35}, {13, 35});
  add_matrices({3, 7, 19}, {3, 19, 70}, {3, 7, 70});
  add_matrices({2, 1, 5, 4}, {3, 4, 6}, {2, 3, 5, 6});
  add_matrices({2, 3, 0}, {2, 0, 4}, {2, 3, 4});
  add_matrices({4, 5, 1}, {4, 1, 1}, {4, 5, 1});
  add_matmul(table, {9}, {9}, {}, {1, 9}, {9, 1}, {1, 1});
  add_matmul(table, {2, 5, 9}, {9}, {2, 5}, {2, 5, 9}, {9, 1}, {2, 5, 1});
  add_matmul(table, {9}, {2, 9, 5}, {2, 5}, {1, 9}, {2, 9, 5}, {2, 1, 5});
}

}  // namespace wick::test
