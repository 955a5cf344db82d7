#pragma once

#include "../microkernels.h"
#include "functions.h"

namespace wick::cpu::WICK_ISA {

template <class T, class Formula>
[[gnu::flatten]] void pointwise(const InputBlock<T>* inputs, const OutputBlock<T>& block) {
  using V = Vec<T>;
  constexpr int arity = Formula::arity;
  const OutputBlock<T> out = block;
  for (std::int64_t row = 0; row < out.rows; ++row) {
    // A value that stands for its whole row is read from a vector of copies, so one loop serves every broadcast.
    T copies[arity][V::lanes];
    const T* sources[arity];
    std::int64_t steps[arity];
    WICK_UNROLL
    for (int i = 0; i < arity; ++i) {
      const T* const first = inputs[i].data + row * inputs[i].pitch;
      if (inputs[i].one_per_row) V(*first).store(copies[i]);
      sources[i] = inputs[i].one_per_row ? copies[i] : first;
      steps[i] = inputs[i].one_per_row ? 0 : V::lanes;
    }
    T* const results = out.data + row * out.pitch;
    const auto compute = [&]<int... I>(std::integer_sequence<int, I...>, std::int64_t column, std::int64_t count)
        WICK_INLINED {
      Formula::apply(V::load(sources[I], count)...).store(results + column, count);
      ((sources[I] += count == V::lanes ? steps[I] : 0), ...);
    };
    constexpr auto operands = std::make_integer_sequence<int, arity>{};
    std::int64_t column = 0;
    for (; column + V::lanes <= out.columns; column += V::lanes) compute(operands, column, V::lanes);
    if (column < out.columns) compute(operands, column, out.columns - column);
  }
}

template <class T, class Formula, int Distance = Vec<T>::lanes / 2>
WICK_INLINE T fold_lanes(Vec<T> total) {
  if constexpr (Distance == 0) {
    return total.first();
  } else {
    return fold_lanes<T, Formula, Distance / 2>(Formula::apply(total, total.template exchanged<Distance>()));
  }
}

template <class T, class Formula>
[[gnu::flatten]] void reduce_each_row(const ReductionBlock<T>& block) {
  using V = Vec<T>;
  constexpr int chains = 4;
  constexpr T identity = formulas::identity_of<T, Formula>();
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const T* const values = block.data + row * block.pitch;
    V partial[chains];
    WICK_UNROLL
    for (int i = 0; i < chains; ++i) partial[i] = V(identity);
    std::int64_t column = 0;
    for (; column + chains * V::lanes <= block.columns; column += chains * V::lanes) {
      WICK_UNROLL
      for (int i = 0; i < chains; ++i) partial[i] = Formula::apply(partial[i], V::load(values + column + i * V::lanes));
    }
    V total = Formula::apply(Formula::apply(partial[0], partial[1]), Formula::apply(partial[2], partial[3]));
    for (; column + V::lanes <= block.columns; column += V::lanes)
      total = Formula::apply(total, V::load(values + column));

    if (const std::int64_t rest = block.columns - column; rest > 0) {
      total = Formula::apply(total, V::load(values + column, rest).first_or(rest, V(identity)));
    }
    block.out[row * block.out_step] = fold_lanes<T, Formula>(total);
  }
}

template <class T, class Formula>
[[gnu::flatten]] void reduce_each_column(const ReductionBlock<T>& block) {
  using V = Vec<T>;
  constexpr T identity = formulas::identity_of<T, Formula>();
  for_each_strip<T>(block.columns, [&](auto vectors, std::int64_t column, std::int64_t count) WICK_INLINED {
    constexpr int width = decltype(vectors)::value;
    V totals[width];
    WICK_UNROLL
    for (int i = 0; i < width; ++i) totals[i] = V(identity);
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const T* const values = block.data + row * block.pitch + column;
      WICK_UNROLL
      for (int i = 0; i < width; ++i) totals[i] = Formula::apply(totals[i], V::load(values + i * V::lanes, count));
    }
    WICK_UNROLL
    for (int i = 0; i < width; ++i) totals[i].store(block.out + column + i * V::lanes, count);
  });
}

template <class T, class Formula>
constexpr PointwiseLoop<T> pointwise_loop() {
  if constexpr (std::is_floating_point_v<T> ? Formula::covers_reals : Formula::covers_integers) {
    return pointwise<T, Formula>;
  } else {
    return nullptr;
  }
}

template <class T>
constexpr ElementLoops<T> element_loops() {
  using formulas::Add, formulas::Mul, formulas::Maximum, formulas::Minimum;
  return []<int... I>(std::integer_sequence<int, I...>) {
    return ElementLoops<T>{
        {pointwise_loop<T, formulas::At<I>>()...},
        {reduce_each_row<T, Add>, reduce_each_row<T, Mul>, reduce_each_row<T, Maximum>, reduce_each_row<T, Minimum>},
        {reduce_each_column<T, Add>, reduce_each_column<T, Mul>, reduce_each_column<T, Maximum>,
         reduce_each_column<T, Minimum>}};
  }
  (std::make_integer_sequence<int, formulas::kCount>{});
}

}  // namespace wick::cpu::WICK_ISA
