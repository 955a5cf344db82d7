#pragma once

#include "../microkernels.h"
#include "simd.h"

namespace wick::cpu::WICK_ISA {

/// A `Finish` for one vector of columns, with its per-column values loaded once.
template <class T>
class ColumnFinish {
 public:
  using V = Vec<T>;

  /// For up to `count` columns from `column` on.
  WICK_INLINE ColumnFinish(const Finish<T>& finish, std::int64_t column, std::int64_t count)
      : scale_(finish.scale != nullptr ? V::load(finish.scale + column, count) : V(1)),
        shift_(finish.shift != nullptr ? V::load(finish.shift + column, count) : V(0)),
        floor_(finish.relu ? T{0} : -static_cast<T>(__builtin_inf())),
        ceiling_(finish.caps_at_six ? T{6} : static_cast<T>(__builtin_inf())),
        residual_(finish.residual != nullptr ? finish.residual + column : nullptr),
        narrow_residual_(finish.narrow_residual != nullptr ? finish.narrow_residual + column : nullptr),
        residual_pitch_(finish.residual_pitch),
        count_(count) {
    if (finish.bias != nullptr) shift_ = fma(V::load(finish.bias + column, count), scale_, shift_);
  }

  /// Finishes the sums of `row` and stores them at `out`.
  WICK_INLINE void store(V sums, std::int64_t row, T* out) const {
    V value = fma(sums, scale_, shift_);
    if (residual_ != nullptr) value = value + V::load(residual_ + row * residual_pitch_, count_);
    if constexpr (std::is_same_v<T, float>) {
      if (narrow_residual_ != nullptr) value = value + V::load(narrow_residual_ + row * residual_pitch_, count_);
    }
    at_most(at_least(value, floor_), ceiling_).store(out, count_);
  }

 private:
  V scale_;
  V shift_;
  V floor_;
  V ceiling_;
  const T* residual_;
  const BFloat16* narrow_residual_;
  std::int64_t residual_pitch_;
  std::int64_t count_;
};

}  // namespace wick::cpu::WICK_ISA
