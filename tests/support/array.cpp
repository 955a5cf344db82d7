#include "array.h"

#include <wick/ops/factories.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace wick::test {

Array Array::zeros(const Shape& shape) {
  std::size_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  return {shape, std::vector<double>(count)};
}

Tensor Array::to_tensor(DType dtype) const { return tensor(values, {dtype, Device::cpu()}).reshape(shape).clone(); }

void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return;
  Shape index = Shape::filled(shape.size(), 0);
  for (;;) {
    visit(index);
    std::size_t d = shape.size();
    while (d > 0 && ++index[d - 1] == shape[d - 1]) index[--d] = 0;
    if (d == 0) return;
  }
}

Array generate(const Shape& shape, const std::function<double(const Shape&)>& element) {
  Array result{shape, {}};
  for_each_index(shape, [&](const Shape& index) { result.values.push_back(element(index)); });
  return result;
}

double relative_error(const Array& actual, const Array& expected) {
  constexpr double mismatch = std::numeric_limits<double>::infinity();
  if (actual.shape != expected.shape) return mismatch;
  double scale = 0;
  double worst = 0;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    const double got = actual.values[i];
    const double wanted = expected.values[i];
    if (std::isfinite(got) && std::isfinite(wanted)) {
      scale = std::max(scale, std::abs(wanted));
      worst = std::max(worst, std::abs(got - wanted));
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      return mismatch;
    }
  }
  return scale > 0 ? worst / scale : worst;
}

}  // namespace wick::test
