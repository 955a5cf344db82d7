#include <algorithm>
#include <cmath>
#include <numeric>

#include "table.h"

namespace wick::test {
namespace {

using Values = std::vector<double>;
using Fold = std::function<double(const Values&)>;

/// Applies `fold` to the elements, in row-major order, that each result covers.
Array reduce(const Array& x, const Shape& dims, bool keepdim, const Fold& fold) {
  Shape kept = dims.empty() ? Shape::filled(x.shape.size(), 1) : x.shape;
  for (const std::int64_t dim : dims) kept = with(kept, dim, 1);
  Shape covered;
  Shape dropped;
  for (std::int64_t d = 0; d < x.rank(); ++d) {
    const bool reduced = dims.empty() || std::count(dims.begin(), dims.end(), d) > 0 ||
                         std::count(dims.begin(), dims.end(), d - x.rank()) > 0;
    covered.push_back(reduced ? x.shape[d] : 1);
    if (!reduced) dropped.push_back(x.shape[d]);
  }
  Array result = generate(kept, [&](const Shape& start) {
    Values values;
    for_each_index(covered, [&](Shape index) {
      for (std::size_t d = 0; d < index.size(); ++d) index[d] += start[d];
      values.push_back(x[index]);
    });
    return fold(values);
  });
  if (!keepdim) result.shape = dropped;
  return result;
}

double total(const Values& values) { return static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L)); }
double average(const Values& values) { return total(values) / static_cast<double>(values.size()); }
double largest(const Values& values) { return *std::max_element(values.begin(), values.end()); }
double smallest(const Values& values) { return *std::min_element(values.begin(), values.end()); }

double position_of_largest(const Values& values) {
  return static_cast<double>(std::max_element(values.begin(), values.end()) - values.begin());
}

double variance(const Values& values) {
  const double center = average(values);
  Values squares = values;
  for (double& value : squares) value = (value - center) * (value - center);
  return total(squares) / static_cast<double>(values.size() - 1);
}

/// `outer(sum(inner(value)))`.
Fold through(const std::function<double(double)>& inner, const std::function<double(double)>& outer) {
  return [=](Values values) {
    std::transform(values.begin(), values.end(), values.begin(), inner);
    return outer(total(values));
  };
}

Fold norm_of_order(double p) {
  return through([=](double x) { return std::pow(std::abs(x), p); }, [=](double sum) { return std::pow(sum, 1 / p); });
}

void add_cumsum(OpTable& table, const Shape& shape, std::int64_t dim) {
  table.push_back({"cumsum",
                   {{shape, -1, 3}},
                   [=](const Tensors& x) { return cumsum(x[0], dim); },
                   [=](const Arrays& x) {
                     return generate(shape, [&](const Shape& i) {
                       double sum = 0;
                       for (std::int64_t k = 0; k <= i[dim]; ++k) sum += x[0][with(i, dim, k)];
                       return sum;
                     });
                   },
                   true});
}

struct Form {
  Shape shape;
  Shape dims;
  bool keepdim = false;
};

using Reduce = std::function<Tensor(const Tensor&, const Shape&, bool)>;

void add(OpTable& table, const std::string& name, const Form& form, const Reduce& op, const Fold& fold, bool integers) {
  // Off centre, so that a sum is not the small difference of large ones.
  table.push_back({name + " over " + to_string(form.dims),
                   {{form.shape, -1, 3}},
                   [=](const Tensors& x) { return op(x[0], form.dims, form.keepdim); },
                   [=](const Arrays& x) { return reduce(x[0], form.dims, form.keepdim, fold); },
                   integers});
}

}  // namespace

void add_reduction_cases(OpTable& table) {
  const std::vector<Form> forms{
      {{}, {}},
      {{7}, {0}},
      {{3, 83}, {-1}, true},
      {{5, 3, 85}, {0}},
      {{2, 19, 5, 3}, {2, 3}, true},
      {{2, 19, 5, 3}, {0, 2, 3}},
      {{4, 3, 5}, {}, true},
      {{4, 1, 5}, {1}},
      {{0, 5}, {1}},
      {{9001}, {0}},
      {{4200, 9}, {0}},
  };
  for (const Form& form : forms) {
    add(table, "sum", form, sum, total, true);
    add(table, "mean", form, mean, average, false);
    add(table, "amax", form, amax, largest, true);
    add(table, "amin", form, amin, smallest, true);
    add(table, "logsumexp", form, logsumexp,
        through([](double x) { return std::exp(x); }, [](double sum) { return std::log(sum); }), false);
    add(
        table, "norm", form, [](const Tensor& x, const Shape& dims, bool keepdim) { return norm(x, 2, dims, keepdim); },
        norm_of_order(2), false);
    if (!form.shape.empty() && form.shape != Shape{4, 1, 5}) {
      add(
          table, "var", form,
          [](const Tensor& x, const Shape& dims, bool keepdim) { return var(x, dims, true, keepdim); }, variance,
          false);
    }
    if (form.dims.size() > 1) continue;
    const auto index = [](const Tensor& x, const Shape& dims, bool keepdim) {
      return argmax(x, dims.empty() ? std::nullopt : std::optional(dims[0]), keepdim);
    };
    add(table, "argmax", form, index, position_of_largest, true);
  }
  for (const Form& form : {Form{{3, 5}, {1}}, Form{{4, 2, 19}, {0}, true}}) {
    const auto along = [&](const std::string& name, const std::function<Tensor(const Tensor&, std::int64_t, bool)>& op,
                           const Fold& fold, bool integers) {
      add(
          table, name, form, [=](const Tensor& x, const Shape& dims, bool keepdim) { return op(x, dims[0], keepdim); },
          fold, integers);
    };
    along(
        "prod", prod,
        [](const Values& values) { return std::accumulate(values.begin(), values.end(), 1.0, std::multiplies<>()); },
        true);
    along(
        "any", [](const Tensor& x, auto dim, bool keepdim) { return any(x > 2, dim, keepdim); },
        [](const Values& values) { return largest(values) > 2; }, true);
    along(
        "all", [](const Tensor& x, auto dim, bool keepdim) { return all(x > 0, dim, keepdim); },
        [](const Values& values) { return smallest(values) > 0; }, true);
    along(
        "max", [](const Tensor& x, auto dim, bool keepdim) { return max(x, dim, keepdim).values; }, largest, true);
    along(
        "min", [](const Tensor& x, auto dim, bool keepdim) { return min(x, dim, keepdim).values; }, smallest, true);
    along(
        "std", [](const Tensor& x, auto dim, bool keepdim) { return std(x, dim, true, keepdim); },
        [](const Values& values) { return std::sqrt(variance(values)); }, false);
    for (const double p : {1.0, 3.0})
      along(
          "norm", [=](const Tensor& x, auto dim, bool keepdim) { return norm(x, p, dim, keepdim); }, norm_of_order(p),
          false);
  }
  add_cumsum(table, {3, 41}, 1);
  add_cumsum(table, {2, 5, 37}, 1);
  add_cumsum(table, {1, 4}, 0);
  add(table, "sum", {{3, 0}, {1}}, sum, total, true);
  add(table, "mean", {{3, 0}, {1}}, mean, average, false);
}

}  // namespace wick::test
