#include <algorithm>
#include <cmath>
#include <numeric>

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
  for (const bool logarithm : {false, true}) {
    table.push_back({logarithm ? "log_softmax" : "softmax",
                     {{shape, 90, 94}},
                     [=](const Tensors& x) { return logarithm ? log_softmax(x[0], dim) : softmax(x[0], dim); },
                     [=](const Arrays& x) {
                       return generate(shape, [&](const Shape& i) {
                         double sum = 0;
                         for (std::int64_t k = 0; k < x[0].size(dim); ++k)
                           sum += std::exp(x[0][with(i, dim, k)] - x[0][i]);
                         return logarithm ? -std::log(sum) : 1 / sum;
                       });
                     }});
  }
}

/// Standardises each run of `length` elements in row-major order.
Array standardized(Array x, std::int64_t length, bool centers) {
  for (auto run = x.values.begin(); run != x.values.end(); run += length) {
    const double mean = centers ? std::accumulate(run, run + length, 0.0) / static_cast<double>(length) : 0;
    std::for_each(run, run + length, [&](double& value) { value -= mean; });
    const double variance = std::inner_product(run, run + length, run, 0.0) / static_cast<double>(length);
    std::for_each(run, run + length, [&](double& value) { value /= std::sqrt(variance + kEps); });
  }
  return x;
}

void add_layer_norm(OpTable& table, const Shape& shape, const Shape& normalized) {
  for (const bool centers : {true, false}) {
    table.push_back({centers ? "layer_norm" : "rms_norm",
                     {{shape, -1, 3}, {normalized}, {normalized}},
                     [=](const Tensors& x) {
                       return centers ? layer_norm(x[0], normalized, x[1], x[2], kEps)
                                      : rms_norm(x[0], normalized, x[1], kEps);
                     },
                     [=](const Arrays& x) {
                       const Array y = standardized(x[0], std::ssize(x[1].values), centers);
                       return generate(shape, [&](const Shape& i) { return y[i] * x[1][i] + (centers ? x[2][i] : 0); });
                     }});
  }
}

void add_group_norm(OpTable& table, const Shape& shape, std::int64_t groups) {
  table.push_back({"group_norm",
                   {{shape, -1, 3}, {{shape[1]}}, {{shape[1]}}},
                   [=](const Tensors& x) { return group_norm(x[0], groups, x[1], x[2], kEps); },
                   [=](const Arrays& x) {
                     const Array y = standardized(x[0], std::ssize(x[0].values) / shape[0] / groups, true);
                     return generate(shape,
                                     [&](const Shape& i) { return y[i] * x[1].values[i[1]] + x[2].values[i[1]]; });
                   }});
}

}  // namespace

void add_normalization_cases(OpTable& table) {
  for (const Shape& shape : {Shape{3, 19, 5, 4}, Shape{6, 5}, Shape{2, 3, 17}, Shape{0, 4, 2, 2}, Shape{5, 70, 13, 11},
                             Shape{3, 2, 17, 16}}) {
    add_batch_norm(table, shape, false);
    add_batch_norm(table, shape, true);
  }
  add_layer_norm(table, {2, 3, 37}, {37});
  add_layer_norm(table, {4, 3, 5}, {3, 5});
  add_layer_norm(table, {600, 64}, {64});
  add_layer_norm(table, {0, 5}, {5});
  add_group_norm(table, {2, 18, 5, 3}, 3);
  add_group_norm(table, {3, 4, 7}, 4);
  add_group_norm(table, {3, 10}, 2);
  add_softmax(table, {3, 37}, -1);
  add_softmax(table, {2, 5, 3, 19}, 1);
  add_softmax(table, {2, 19, 67}, 1);
  add_softmax(table, {3, 530}, 0);
  add_softmax(table, {4, 0}, 1);
}

}  // namespace wick::test
