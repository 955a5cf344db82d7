#pragma once

#include <wick/layout.h>

#include <optional>

namespace wick::cpu {

/// A tensor seen as a matrix: one dimension makes the columns, and all others, in order, the rows.
struct MatrixView {
  std::int64_t pitch = 0;
  std::int64_t step = 0;
};

/// `spec`, broadcast to `shape`, as a matrix whose columns are `column_dim`; empty if its rows are unevenly spaced.
inline std::optional<MatrixView> as_matrix(const TensorSpec& spec, const Shape& shape, std::size_t column_dim) {
  const Shape strides = spec.broadcast_strides(shape);
  MatrixView view{.step = shape[column_dim] == 1 ? 1 : strides[column_dim]};
  std::int64_t rows = 1;
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (d == column_dim || shape[d] == 1) continue;
    if (rows == 1) view.pitch = strides[d];
    if (strides[d] != view.pitch * rows) return std::nullopt;
    rows *= shape[d];
  }
  return view;
}

/// Whether `spec` is a matrix of `dtype` with contiguous rows.
inline bool has_contiguous_rows(const TensorSpec& spec, std::size_t column_dim, DType dtype) {
  const std::optional<MatrixView> view = as_matrix(spec, spec.shape, column_dim);
  return spec.dtype == dtype && view && view->step == 1;
}

/// A dense tensor of `shape` whose innermost dimension is `column_dim`.
inline TensorSpec dense_matrix(const Shape& shape, std::size_t column_dim, DType dtype) {
  Shape order;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (d != column_dim) order.push_back(static_cast<std::int64_t>(d));
  }
  order.push_back(static_cast<std::int64_t>(column_dim));
  return TensorSpec::ordered(shape, order, dtype, Device::cpu());
}

}  // namespace wick::cpu
