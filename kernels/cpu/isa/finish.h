#pragma once

#include "../microkernels.h"
#include "functions.h"

namespace wick::cpu::WICK_ISA {

/// A `Finish` for one vector of columns, with its per-column values loaded once.
template <class T>
class ColumnFinish {
 public:
  using V = Vec<T>;

  /// For up to `count` columns from `column` on.
  WICK_INLINE ColumnFinish(const Finish<T>& finish, std::int64_t column, std::int64_t count)
      : finish_(finish),
        scale_(finish.scale != nullptr ? V::load(finish.scale + column, count) : V(1)),
        shift_(finish.shift != nullptr ? V::load(finish.shift + column, count) : V(0)),
        column_(column),
        count_(count) {
    if (finish.bias != nullptr) shift_ = fma(V::load(finish.bias + column, count), scale_, shift_);
  }

  /// Finishes the sums of the first `rows` rows from `row` on, and stores them `pitch` apart from `out` on. Going part
  /// by part takes one branch for all rows.
  template <int Rows>
  WICK_INLINE void store(V (&sums)[Rows], std::int64_t rows, std::int64_t row, T* out, std::int64_t pitch) const {
    const auto each_row = [&](const auto& step) WICK_INLINED {
      WICK_UNROLL
      for (int r = 0; r < Rows; ++r) step(sums[r]);
    };
    const auto each_row_of = [&](auto* first, std::int64_t row_pitch, const auto& step) WICK_INLINED {
      WICK_UNROLL
      for (int r = 0; r < Rows; ++r) {
        if (r >= rows) return;
        first = opaque(r == 0 ? first : first + row_pitch);
        step(sums[r], first);
      }
    };
    const auto add = [&](const auto* residual) WICK_INLINED {
      if (residual == nullptr) return;
      each_row_of(residual + row * finish_.residual_pitch + column_, finish_.residual_pitch,
                  [&](V& sum, const auto* from) WICK_INLINED { sum = sum + V::load(from, count_); });
    };
    const auto put = [&](V& sum, auto* to) WICK_INLINED { sum.store(to, count_); };
    each_row([&](V& sum) WICK_INLINED { sum = fma(sum, scale_, shift_); });
    add(kHasSilu && finish_.adds_after_silu ? nullptr : finish_.residual);
    if constexpr (kMayBeNarrow) add(finish_.narrow_residual);
    if constexpr (kHasSilu) {
      if (finish_.silu) {
        each_row([&](V& sum) WICK_INLINED { sum = formulas::Silu::apply(sum); });
        if (finish_.adds_after_silu) add(finish_.residual);
      }
    }
    if (finish_.relu) each_row([&](V& sum) WICK_INLINED { sum = at_least(sum, V(0)); });
    if (finish_.caps_at_six) each_row([&](V& sum) WICK_INLINED { sum = at_most(sum, V(6)); });
    if constexpr (kMayBeNarrow) {
      if (finish_.narrow_out != nullptr)
        return each_row_of(finish_.narrow_out + row * finish_.narrow_pitch + column_, finish_.narrow_pitch, put);
    }
    each_row_of(out, pitch, put);
  }

 private:
  static constexpr bool kMayBeNarrow = std::is_same_v<T, float>;
#ifdef __AVX512BF16__
  static constexpr bool kHasSilu = false;
#else
  static constexpr bool kHasSilu = std::is_same_v<T, float>;
#endif

  const Finish<T>& finish_;
  V scale_;
  V shift_;
  std::int64_t column_;
  std::int64_t count_;
};

}  // namespace wick::cpu::WICK_ISA
