#include <cmath>

#include "table.h"

namespace wick::test {
namespace {

constexpr double kEps = 1e-3;

void add_batch_norm(OpTable& table, const Shape& shape, bool training) {
  const Shape channels{shape[1]};
  table.push_back({training ? "batch_norm in training" : "batch_norm",
                   {{shape, -1, 3}, {channels}, {channels}},
                   [=](const Tensors& x) {
                     const Tensor steps = arange(shape[1], x[0].device()).to(x[0].dtype());
                     return batch_norm(x[0], steps / 32, steps + 1, x[1], x[2], {.training = training, .eps = kEps});
                   },
                   [=](const Arrays& x) {
                     std::vector<double> means;
                     std::vector<double> variances;
                     for (std::int64_t c = 0; c < shape[1]; ++c) {
                       const Array own =
                           generate(with(shape, 1, 1), [&](const Shape& i) { return x[0][with(i, 1, c)]; });
                       const auto count = static_cast<double>(own.values.size());
                       double mean = 0;
                       double variance = 0;
                       for (const double value : own.values) mean += value / count;
                       for (const double value : own.values) variance += (value - mean) * (value - mean) / count;
                       means.push_back(training ? mean : static_cast<double>(c) / 32);
                       variances.push_back(training ? variance : static_cast<double>(c) + 1);
                     }
                     return generate(shape, [&](const Shape& i) {
                       const double normal = (x[0][i] - means[i[1]]) / std::sqrt(variances[i[1]] + kEps);
                       return normal * x[1].values[i[1]] + x[2].values[i[1]];
                     });
                   }});
}

void add_softmax(OpTable& table, const Shape& shape, std::int64_t dim) {
  table.push_back({"softmax",
                   {{shape, 90, 100}},
                   [=](const Tensors& x) { return softmax(x[0], dim); },
                   [=](const Arrays& x) {
                     return generate(shape, [&](const Shape& i) {
                       double sum = 0;
                       for (std::int64_t k = 0; k < x[0].size(dim); ++k)
                         sum += std::exp(x[0][with(i, dim, k)] - x[0][i]);
                       return 1 / sum;
                     });
                   }});
}

}  // namespace

void add_normalization_cases(OpTable& table) {
  for (const Shape& shape :
       {Shape{3, 19, 5, 4}, Shape{6, 5}, Shape{2, 3, 17}, Shape{0, 4, 2, 2}, Shape{5, 70, 13, 11}}) {
    add_batch_norm(table, shape, false);
    add_batch_norm(table, shape, true);
  }
  add_softmax(table, {3, 37}, -1);
  add_softmax(table, {2, 5, 3, 19}, 1);
  add_softmax(table, {4, 0}, 1);
}

}  // namespace wick::test
