#pragma once

#include <wick/tensor.h>

#include <functional>
#include <vector>

namespace wick::test {

/// A row-major array of doubles: what the references compute on, without any of Wick's kernels.
struct Array {
  Shape shape;
  std::vector<double> values;

  static Array zeros(const Shape& shape);
  static Array of(const Tensor& tensor) { return {tensor.shape(), tensor.to_vector<double>()}; }

  std::int64_t size(std::int64_t dim) const { return shape[dim < 0 ? dim + rank() : dim]; }
  std::int64_t rank() const { return static_cast<std::int64_t>(shape.size()); }

  // These broadcast: surplus leading indices, and those of size-1 dimensions, are ignored.
  double operator[](const Shape& index) const { return values[position(index)]; }
  double& operator[](const Shape& index) { return values[position(index)]; }

  /// A contiguous CPU tensor of the values, converted to `dtype`.
  Tensor to_tensor(DType dtype) const;

 private:
  std::size_t position(const Shape& index) const {
    std::int64_t flat = 0;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      if (shape[d] != 1) flat = flat * shape[d] + index[index.size() - shape.size() + d];
    }
    return static_cast<std::size_t>(flat);
  }
};

/// Visits the indices of `shape` in row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit);

Array generate(const Shape& shape, const std::function<double(const Shape&)>& element);

/// `index` with one entry replaced.
inline Shape with(Shape index, std::int64_t dim, std::int64_t value) {
  index[dim < 0 ? dim + index.size() : dim] = value;
  return index;
}

/// The largest difference, as a share of the largest finite expected magnitude. Infinite if the shapes differ, or if
/// a NaN or an infinity stands in only one of them.
double relative_error(const Array& actual, const Array& expected);

}  // namespace wick::test
