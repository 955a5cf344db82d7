#include "table.h"

#include <cmath>
#include <random>

namespace wick::test {

Tensors OpCase::draw(DType dtype) const {
  std::mt19937_64 engine(inputs.size());
  Tensors tensors;
  for (const Input& input : inputs) {
    const DType own = input.dtype.value_or(dtype);
    Array array = Array::zeros(input.shape);
    for (double& value : array.values) {
      value = input.low + (input.high - input.low) * std::ldexp(static_cast<double>(engine() >> 11U), -53);
      if (!is_floating_point(own)) value = std::floor(value);
    }
    tensors.push_back(array.to_tensor(own));
  }
  return tensors;
}

const OpTable& op_table() {
  static const OpTable table = [] {
    OpTable rows;
    for (const auto add : {add_pointwise_cases, add_reduction_cases, add_shape_cases, add_product_cases,
                           add_pooling_cases, add_normalization_cases}) {
      add(rows);
    }
    return rows;
  }();
  return table;
}

std::string describe(const OpCase& row) {
  std::string text = row.name;
  for (const Input& input : row.inputs) text += " " + to_string(input.shape);
  return text;
}

}  // namespace wick::test
