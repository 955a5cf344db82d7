#pragma once

#include <wick/ops/join.h>
#include <wick/tensor.h>

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace wick {

/// A factory's dtype and device: give either, or both in braces.
struct TensorOptions {
  TensorOptions() = default;
  TensorOptions(DType dtype) : dtype(dtype) {}
  TensorOptions(Device device) : device(device) {}
  TensorOptions(DType dtype, Device device) : dtype(dtype), device(device) {}

  std::optional<DType> dtype;
  Device device = default_device();
};

/// Uninitialised; f32 unless told.
WICK_API Tensor empty(const Shape& shape, const TensorOptions& options = {});
WICK_API Tensor zeros(const Shape& shape, const TensorOptions& options = {});
WICK_API Tensor ones(const Shape& shape, const TensorOptions& options = {});

/// Every element `value`; bool, i64 or f32 after the value unless told.
WICK_API Tensor full(const Shape& shape, Scalar value, const TensorOptions& options = {});

WICK_API Tensor empty_like(const Tensor& other);
inline Tensor full_like(const Tensor& other, Scalar value) { return empty_like(other).fill_(value); }
inline Tensor zeros_like(const Tensor& other) { return full_like(other, 0); }
inline Tensor ones_like(const Tensor& other) { return full_like(other, 1); }

/// A matrix with ones on its diagonal; square if `columns` is negative.
WICK_API Tensor eye(std::int64_t rows, std::int64_t columns = -1, const TensorOptions& options = {});

/// `steps` evenly spaced numbers from `start` to `end`, both included.
WICK_API Tensor linspace(double start, double end, std::int64_t steps, const TensorOptions& options = {});

/// `start`, `start + step` and so on, short of `end`; i64 if all are integers, else f32, unless told.
WICK_API Tensor arange(Scalar start, Scalar end, Scalar step = 1, const TensorOptions& options = {});
inline Tensor arange(Scalar end, const TensorOptions& options = {}) { return arange(0, end, 1, options); }

/// A view of the caller's memory, which must outlive it unless `owner` keeps it alive. Wick assumes that the memory
/// can change at any time.
WICK_API Tensor from_blob(void* data, const TensorSpec& spec, std::shared_ptr<void> owner = nullptr);

/// `from_blob` for contiguous CPU memory.
template <class T>
Tensor from_blob(T* data, const Shape& shape) {
  return from_blob(data, TensorSpec::contiguous(shape, dtype_of<T>(), Device::cpu()));
}

/// A one-dimensional copy of `values`, of their own dtype unless told.
template <class T>
Tensor tensor(std::span<const T> values, const TensorOptions& options = {}) {
  const Tensor result = empty({static_cast<std::int64_t>(values.size())}, {dtype_of<T>(), Device::cpu()});
  {
    const WriteGuard<T> elements(result);
    for (std::size_t i = 0; i < values.size(); ++i) elements[i] = values[i];
  }
  return result.to(options.device, options.dtype.value_or(dtype_of<T>()));
}

template <class T>
Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  return tensor(std::span<const T>(values), options);
}

/// From literals, which as in PyTorch give f32 for `double` and i64 for `int` unless told.
template <class T>
Tensor tensor(std::initializer_list<T> values, const TensorOptions& options = {}) {
  constexpr DType natural = std::is_same_v<T, double> ? DType::f32
                            : std::is_same_v<T, int>  ? DType::i64
                                                      : dtype_of<T>();
  return tensor(std::span<const T>(values.begin(), values.size()), {options.dtype.value_or(natural), options.device});
}

/// A matrix from literals, row by row.
template <class T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows, const TensorOptions& options = {}) {
  std::vector<Tensor> vectors;
  for (const std::initializer_list<T>& row : rows) vectors.push_back(tensor(row, options));
  return stack(vectors);
}

}  // namespace wick
