#include <algorithm>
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
    if (form.dims.size() > 1) continue;
    const auto index = [](const Tensor& x, const Shape& dims, bool keepdim) {
      return argmax(x, dims.empty() ? std::nullopt : std::optional(dims[0]), keepdim);
    };
    add(table, "argmax", form, index, position_of_largest, true);
  }
  add(table, "sum", {{3, 0}, {1}}, sum, total, true);
  add(table, "mean", {{3, 0}, {1}}, mean, average, false);
}

}  // namespace wick::test
