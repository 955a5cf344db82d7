#include <algorithm>
#include <numeric>

#include "table.h"

namespace wick::test {
namespace {

std::int64_t whole(double value) { return static_cast<std::int64_t>(value); }
Input indices(const Shape& shape, double count, double low = 0) { return {shape, low, count, DType::i64}; }

void add_gather(OpTable& table, const Shape& shape, std::int64_t dim, const Shape& index) {
  table.push_back({"gather",
                   {{shape}, indices(index, static_cast<double>(shape[dim]))},
                   [=](const Tensors& x) { return gather(x[0], dim, x[1]); },
                   [=](const Arrays& x) {
                     return generate(index, [&](const Shape& i) { return x[0][with(i, dim, whole(x[1][i]))]; });
                   },
                   true});
  table.push_back({"scatter_add",
                   {{shape}, indices(index, static_cast<double>(shape[dim])), {index}},
                   [=](const Tensors& x) { return scatter_add(x[0], dim, x[1], x[2]); },
                   [=](const Arrays& x) {
                     Array result = x[0];
                     for_each_index(index, [&](const Shape& i) { result[with(i, dim, whole(x[1][i]))] += x[2][i]; });
                     return result;
                   },
                   true});
}

void add_index_select(OpTable& table, const Shape& shape, std::int64_t dim, std::int64_t count) {
  const Shape selected = with(shape, dim, count);
  const Input index = indices({count}, static_cast<double>(shape[dim]));
  table.push_back({"index_select",
                   {{shape}, index},
                   [=](const Tensors& x) { return index_select(x[0], dim, x[1]); },
                   [=](const Arrays& x) {
                     return generate(selected,
                                     [&](const Shape& i) { return x[0][with(i, dim, whole(x[1].values[i[dim]]))]; });
                   },
                   true});
  table.push_back(
      {"index_add",
       {{shape}, index, {selected}},
       [=](const Tensors& x) { return index_add(x[0], dim, x[1], x[2]); },
       [=](const Arrays& x) {
         Array result = x[0];
         for_each_index(selected, [&](const Shape& i) { result[with(i, dim, whole(x[1].values[i[dim]]))] += x[2][i]; });
         return result;
       },
       true});
}

/// The index of the element that comes `i[dim]`th in the stable order.
std::int64_t ranked(const Array& x, const Shape& i, std::int64_t dim, bool descending) {
  std::vector<std::int64_t> order(x.size(dim));
  std::iota(order.begin(), order.end(), 0);
  const double sign = descending ? -1 : 1;
  std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return sign * x[with(i, dim, a)] < sign * x[with(i, dim, b)];
  });
  return order[i[dim]];
}

void add_sorting(OpTable& table, const Shape& shape, std::int64_t dim, std::int64_t k) {
  table.push_back(
      {"argsort",
       {{shape, -9, 9}},
       [=](const Tensors& x) { return argsort(x[0], dim, true); },
       [=](const Arrays& x) { return generate(shape, [&](const Shape& i) { return ranked(x[0], i, dim, true); }); },
       true});
  for (const bool is_topk : {false, true}) {
    table.push_back({is_topk ? "topk" : "sort",
                     {{shape, -9, 9}},
                     [=](const Tensors& x) { return (is_topk ? topk(x[0], k, dim) : sort(x[0], dim)).values; },
                     [=](const Arrays& x) {
                       return generate(is_topk ? with(shape, dim, k) : shape, [&](const Shape& i) {
                         return x[0][with(i, dim, ranked(x[0], i, dim, is_topk))];
                       });
                     },
                     true});
  }
}

void add_subscripts(OpTable& table) {
  table.push_back({"index with tensors",
                   {{{3, 4, 5, 2}}, indices({2, 1}, 4, -4), indices({3}, 5)},
                   [](const Tensors& x) {
                     return x[0].index({Slice(1), x[1], x[2]});
                   },
                   [](const Arrays& x) {
                     return generate({2, 2, 3, 2}, [&](const Shape& i) {
                       return x[0][{i[0] + 1, (whole(x[1].values[i[1]]) + 4) % 4, whole(x[2].values[i[2]]), i[3]}];
                     });
                   },
                   true});
  table.push_back({"index_put_",
                   {{{3, 4, 5}}, indices({6}, 3), indices({6}, 5), {{6, 4}}},
                   [](const Tensors& x) {
                     return x[0].clone().index_put_({x[1], Slice(), x[2]}, x[3], true);
                   },
                   [](const Arrays& x) {
                     Array result = x[0];
                     for_each_index({6, 4}, [&](const Shape& i) {
                       result[{whole(x[1].values[i[0]]), i[1], whole(x[2].values[i[0]])}] += x[3][i];
                     });
                     return result;
                   },
                   true});
  table.push_back({.name = "boolean mask",
                   .inputs = {{{4, 5, 3}}, {{4, 5}, 0, 2, DType::boolean}},
                   .op = [](const Tensors& x) { return x[0][x[1]]; },
                   .reference =
                       [](const Arrays& x) {
                         Array result{{0, 3}, {}};
                         for_each_index(x[0].shape, [&](const Shape& i) {
                           if (x[1][{i[0], i[1]}] != 0) result.values.push_back(x[0][i]);
                         });
                         result.shape[0] = std::ssize(result.values) / 3;
                         return result;
                       },
                   .integers = true,
                   .reads_values = true});
  for (const Shape& shape : {Shape{37}, Shape{3, 1, 4, 5}, Shape{9, 1}, Shape{2, 0}}) {
    table.push_back({.name = "nonzero",
                     .inputs = {{shape, 0, 2, DType::boolean}},
                     .op = [](const Tensors& x) { return nonzero(x[0]); },
                     .reference =
                         [=](const Arrays& x) {
                           Array result{{0, std::ssize(shape)}, {}};
                           for_each_index(shape, [&](const Shape& i) {
                             if (x[0][i] == 0) return;
                             result.values.insert(result.values.end(), i.begin(), i.end());
                             ++result.shape[0];
                           });
                           return result;
                         },
                     .reads_values = true});
  }
}

}  // namespace

void add_indexing_cases(OpTable& table) {
  add_gather(table, {5, 7}, 1, {4, 9});
  add_gather(table, {3, 4, 2, 5}, 0, {2, 4, 2, 3});
  add_gather(table, {6}, 0, {0});
  // Large enough for threads to share a scatter, by rows and by columns.
  add_gather(table, {131, 200}, 1, {129, 270});
  add_index_select(table, {40, 301}, 0, 120);
  add_index_select(table, {9, 37}, 0, 12);
  add_index_select(table, {2, 19, 6, 5}, 3, 7);
  add_index_select(table, {2, 19, 6, 5}, 1, 1);
  add_sorting(table, {3, 17}, 1, 5);
  add_sorting(table, {11, 2, 3}, 0, 11);
  add_sorting(table, {150}, 0, 1);
  add_sorting(table, {400, 2}, 0, 5);
  add_subscripts(table);
  table.push_back(
      {"scatter",
       {{{4, 6}}, indices({4, 1}, 6), {{5, 2}}},
       [](const Tensors& x) { return scatter(x[0], 1, x[1], x[2]); },
       [](const Arrays& x) {
         return generate({4, 6}, [&](const Shape& i) { return i[1] == whole(x[1][i]) ? x[2][{i[0], 0}] : x[0][i]; });
       },
       true});
  table.push_back(
      {"embedding",
       {{{7, 18}}, indices({3, 5}, 7)},
       [](const Tensors& x) { return embedding(x[1], x[0]); },
       [](const Arrays& x) {
         return generate({3, 5, 18}, [&](const Shape& i) { return x[0][{whole(x[1][{i[0], i[1]}]), i[2]}]; });
       }});
  table.push_back(
      {"one_hot",
       {indices({3, 4}, 5)},
       [](const Tensors& x) { return one_hot(x[0], 6); },
       [](const Arrays& x) {
         return generate({3, 4, 6}, [&](const Shape& i) { return whole(x[0][{i[0], i[1]}]) == i[2] ? 1 : 0; });
       }});
}

}  // namespace wick::test
