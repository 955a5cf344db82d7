#include <algorithm>
#include <cmath>

#include "table.h"

namespace wick::test {
namespace {

struct Pooling {
  Shape input;
  Shape output;
  Window window;
  bool ceil_mode = false;
};

/// Calls `visit(value, is_pixel)` for each position of a window that lies in the image or its padding.
template <class Visit>
void for_each_tap(const Array& x, const Window& window, const Shape& i, const Visit& visit) {
  for_each_index({window.kernel.h, window.kernel.w}, [&](const Shape& tap) {
    const std::int64_t row = i[i.size() - 2] * window.stride.h - window.padding.h + tap[0] * window.dilation.h;
    const std::int64_t column = i.back() * window.stride.w - window.padding.w + tap[1] * window.dilation.w;
    if (row >= x.size(-2) + window.padding.h || column >= x.size(-1) + window.padding.w) return;
    const bool is_pixel = row >= 0 && row < x.size(-2) && column >= 0 && column < x.size(-1);
    visit(is_pixel ? x[with(with(i, -2, row), -1, column)] : 0, is_pixel);
  });
}

void add_max_pool(OpTable& table, const Pooling& form) {
  const Window window = form.window;
  table.push_back(
      {"max_pool2d",
       {{form.input, -3, 1}},
       [=](const Tensors& x) {
         return max_pool2d(x[0], window.kernel, {window.stride, window.padding, window.dilation, form.ceil_mode});
       },
       [=](const Arrays& x) {
         return generate(form.output, [&](const Shape& i) {
           double best = -HUGE_VAL;
           for_each_tap(x[0], window, i, [&](double value, bool is_pixel) {
             if (is_pixel) best = std::max(best, value);
           });
           return best;
         });
       }});
}

void add_avg_pool(OpTable& table, const Pooling& form, bool counts_padding) {
  const Window window = form.window;
  table.push_back(
      {"avg_pool2d",
       {{form.input}},
       [=](const Tensors& x) {
         return avg_pool2d(x[0], window.kernel, {window.stride, window.padding, form.ceil_mode, counts_padding});
       },
       [=](const Arrays& x) {
         return generate(form.output, [&](const Shape& i) {
           double sum = 0;
           double count = 0;
           for_each_tap(x[0], window, i, [&](double value, bool is_pixel) {
             sum += value;
             count += is_pixel || counts_padding ? 1 : 0;
           });
           return sum / count;
         });
       }});
}

void add_adaptive_pool(OpTable& table, const Shape& input, Size2 size) {
  table.push_back({"adaptive_avg_pool2d",
                   {{input, -1, 3}},
                   [=](const Tensors& x) { return adaptive_avg_pool2d(x[0], size); },
                   [=](const Arrays& x) {
                     return generate({input[0], input[1], size.h, size.w}, [&](const Shape& i) {
                       double sum = 0;
                       double count = 0;
                       // A pixel belongs to every bin that covers any part of it.
                       for_each_index({input[2], input[3]}, [&](const Shape& p) {
                         if ((p[0] + 1) * size.h <= i[2] * input[2] || p[0] * size.h >= (i[2] + 1) * input[2]) return;
                         if ((p[1] + 1) * size.w <= i[3] * input[3] || p[1] * size.w >= (i[3] + 1) * input[3]) return;
                         sum += x[0][{i[0], i[1], p[0], p[1]}];
                         ++count;
                       });
                       return sum / count;
                     });
                   }});
}

/// PyTorch itself checks the other modes, in conventions_test.cpp.
void add_bilinear(OpTable& table, const Shape& input, Size2 size) {
  table.push_back(
      {"interpolate",
       {{input}},
       [=](const Tensors& x) {
         return interpolate(x[0], {.size = {size.h, size.w}, .mode = InterpolateMode::bilinear});
       },
       [=](const Arrays& x) {
         const auto share = [](std::int64_t target, std::int64_t source, auto to, auto from) {
           const double center =
               (static_cast<double>(target) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5;
           return std::max(1 - std::abs(std::clamp<double>(center, 0, from - 1) - static_cast<double>(source)), 0.0);
         };
         return generate({input[0], input[1], size.h, size.w}, [&](const Shape& i) {
           double sum = 0;
           for_each_index({input[2], input[3]}, [&](const Shape& p) {
             sum += x[0][{i[0], i[1], p[0], p[1]}] * share(i[2], p[0], size.h, input[2]) *
                    share(i[3], p[1], size.w, input[3]);
           });
           return sum;
         });
       }});
}

/// The points are whole sixteenths, which every dtype holds.
void add_grid_sample(OpTable& table, const Shape& input) {
  const Shape grid{input[0], 3, 4, 2};
  table.push_back({"grid_sample",
                   {{input}, {grid, 0, 20, DType::i64}},
                   [](const Tensors& x) { return grid_sample(x[0], (x[1].to(x[0].dtype()) * 2 - 19) / 16); },
                   [=](const Arrays& x) {
                     return generate({input[0], input[1], grid[1], grid[2]}, [&](const Shape& i) {
                       const auto share = [&](std::int64_t axis, std::int64_t pixel) {
                         const double point = (x[1][{i[0], i[2], i[3], axis}] * 2 - 19) / 16;
                         const double center = ((point + 1) * static_cast<double>(input[3 - axis]) - 1) / 2;
                         return std::max(1 - std::abs(center - static_cast<double>(pixel)), 0.0);
                       };
                       double sum = 0;
                       for_each_index({input[2], input[3]}, [&](const Shape& p) {
                         sum += x[0][{i[0], i[1], p[0], p[1]}] * share(1, p[0]) * share(0, p[1]);
                       });
                       return sum;
                     });
                   }});
}

}  // namespace

void add_pooling_cases(OpTable& table) {
  const std::vector<Pooling> forms{
      {{2, 19, 11, 12}, {2, 19, 6, 6}, {3, 2, 1}},
      {{1, 32, 8, 9}, {1, 32, 4, 4}, {2, 2}},
      {{1, 3, 8, 9}, {1, 3, 4, 5}, {2, 2}, true},
      {{1, 5, 6, 5}, {1, 5, 4, 3}, {{3, 2}, 2, 1}, true},
      {{7, 6, 10}, {7, 6, 3}, {{5, 3}, {1, 3}, {2, 0}}},
      {{1, 70, 33, 35}, {1, 70, 33, 35}, {3, 1, 1}},
      {{0, 3, 4, 4}, {0, 3, 2, 2}, {2, 2}},
  };
  for (const Pooling& form : forms) {
    add_max_pool(table, form);
    add_avg_pool(table, form, true);
    if (form.window.padding != Size2(0)) add_avg_pool(table, form, false);
  }
  add_max_pool(table, {{1, 9, 10, 11}, {1, 9, 5, 4}, {3, 2, 1, {2, 3}}, true});
  add_bilinear(table, {2, 19, 4, 5}, {7, 3});
  add_bilinear(table, {1, 2, 9, 6}, {4, 19});
  add_grid_sample(table, {2, 19, 4, 5});
  add_grid_sample(table, {2, 19, 6, 7});  // large enough to go tap by tap
  add_adaptive_pool(table, {2, 37, 7, 7}, 1);
  add_adaptive_pool(table, {1, 5, 8, 9}, {4, 3});
  add_adaptive_pool(table, {2, 3, 7, 4}, {3, 6});
}

}  // namespace wick::test
