#include <cmath>

#include "table.h"

namespace wick::test {
namespace {

struct Attention {
  Shape query;
  std::int64_t keys;
  std::int64_t value_features;
  bool causal = false;
  std::optional<Input> mask{};
};

double attend(const Arrays& x, const Attention& form, const Shape& i) {
  double total = 0;
  double result = 0;
  for (std::int64_t key = 0; key < form.keys; ++key) {
    const double mask = form.mask ? x[3][with(i, -1, key)] : 0;
    const bool is_bool = form.mask && form.mask->dtype == DType::boolean;
    if ((form.causal && key > i[i.size() - 2]) || (is_bool && mask == 0)) continue;
    double score = 0;
    for (std::int64_t e = 0; e < form.query.back(); ++e)
      score += x[0][with(i, -1, e)] * x[1][with(with(i, -2, key), -1, e)];
    const double weight = std::exp(score / std::sqrt(form.query.back()) + (is_bool ? 0 : mask));
    total += weight;
    result += weight * x[2][with(i, -2, key)];
  }
  return total > 0 ? result / total : 0;
}

}  // namespace

void add_attention_cases(OpTable& table) {
  const std::vector<Attention> forms{
      {{2, 3, 5, 8}, 7, 6},
      {{1, 2, 53, 5}, 53, 3, true},
      {{1, 1, 50, 3}, 9, 2, true},
      {{3, 19}, 70, 18},
      {{2, 4, 4}, 3, 2, false, Input{{4, 3}, 0, 1.6, DType::boolean}},
      {{2, 2, 6, 4}, 17, 4, true, Input{{2, 1, 1, 17}}},
      {{2, 1, 2, 3, 4}, 5, 4, false, Input{{2, 3, 1}, 0, 4, DType::boolean}},
      {{2, 1, 3, 4}, 0, 2},
  };
  for (const Attention& form : forms) {
    const Shape key = with(form.query, -2, form.keys);
    OpCase row{"attention",
               {{form.query, -1, 1}, {key}, {with(key, -1, form.value_features)}},
               [=](const Tensors& x) {
                 return scaled_dot_product_attention(
                     x[0], x[1], x[2], {.attn_mask = form.mask ? x[3] : Tensor(), .is_causal = form.causal});
               },
               [=](const Arrays& x) {
                 return generate(with(form.query, -1, form.value_features),
                                 [&](const Shape& i) { return attend(x, form, i); });
               }};
    if (form.mask) row.inputs.push_back(*form.mask);
    table.push_back(row);
  }
}

}  // namespace wick::test
