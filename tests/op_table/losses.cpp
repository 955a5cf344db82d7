#include <wick/nn/loss.h>

#include <cmath>

#include "table.h"

namespace wick::test {
namespace {

void add_loss(OpTable& table, const std::string& name, const Input& target,
              const std::function<Tensor(const Tensor&, const Tensor&)>& op,
              const std::function<double(double, double)>& element) {
  table.push_back({name,
                   {{target.shape, -3, 3}, target},
                   [=](const Tensors& x) { return op(x[0], x[1]); },
                   [=](const Arrays& x) {
                     double total = 0;
                     for_each_index(target.shape, [&](const Shape& i) { total += element(x[0][i], x[1][i]); });
                     return Array{{}, {total / static_cast<double>(x[0].values.size())}};
                   }});
}

}  // namespace

// clang-format off
#define LOSS(op, ...) [](const Tensor& x, const Tensor& t) { return op(x, t); }, [](double x, double t) { return __VA_ARGS__; }
// clang-format on

void add_loss_cases(OpTable& table) {
  const Input shares{{5, 7}, 0.1, 0.9};
  add_loss(table, "mse_loss", shares, LOSS(mse_loss, (x - t) * (x - t)));
  add_loss(table, "l1_loss", shares, LOSS(l1_loss, std::abs(x - t)));
  add_loss(table, "smooth_l1_loss", shares,
           LOSS(smooth_l1_loss, std::abs(x - t) < 1 ? (x - t) * (x - t) / 2 : std::abs(x - t) - 0.5));
  add_loss(table, "kl_div", shares, LOSS(kl_div, t * (std::log(t) - x)));
  add_loss(table, "binary_cross_entropy_with_logits", shares,
           LOSS(binary_cross_entropy_with_logits, std::log1p(std::exp(x)) - t * x));
  table.push_back({"binary_cross_entropy_with_logits, pos_weight",
                   {{{5, 7}, -3, 3}, shares, {{7}, 0.5, 3}},
                   [](const Tensors& x) {
                     return binary_cross_entropy_with_logits(x[0], x[1],
                                                             {.reduction = LossReduction::none, .pos_weight = x[2]});
                   },
                   [](const Arrays& x) {
                     return generate(x[0].shape, [&](const Shape& i) {
                       const double yes = 1 / (1 + std::exp(-x[0][i]));
                       return -x[2][i] * x[1][i] * std::log(yes) - (1 - x[1][i]) * std::log(1 - yes);
                     });
                   }});
  table.push_back({"cross_entropy",
                   {{{6, 5, 3}}, {{6, 3}, 0, 5, DType::i64}, {{5}, 0.5, 2}},
                   [](const Tensors& x) {
                     return cross_entropy(x[0], x[1], {.weight = x[2], .ignore_index = 2, .label_smoothing = 0.25});
                   },
                   [](const Arrays& x) {
                     double loss = 0;
                     double weight = 0;
                     for_each_index(x[0].shape, [&](const Shape& i) {
                       const auto label = static_cast<std::int64_t>(x[1][{i[0], i[2]}]);
                       if (label == 2) return;
                       double total = 0;
                       for (std::int64_t c = 0; c < 5; ++c) total += std::exp(x[0][with(i, 1, c)]);
                       loss += x[2].values[i[1]] * (label == i[1] ? 0.8 : 0.05) * (std::log(total) - x[0][i]);
                       weight += label == i[1] ? x[2].values[label] : 0;
                     });
                     return Array{{}, {loss / weight}};
                   }});
}

}  // namespace wick::test
