#pragma once

#include "elements.h"

// Loops over real numbers that are more than one formula: statistics, softmax, layer norm, resampling, updates.
namespace wick::cpu::WICK_ISA {

inline constexpr int kRowsAhead = 12;

/// A maximum that may overlook a NaN, and takes half as long.
struct Larger {
  template <class V>
  WICK_INLINE static V apply(V a, V b) {
    return at_least(a, b);
  }
};

/// Folds `term(column, count)` over a row with `Formula`, as far as one vector, in two chains that do not wait for each
/// other.
template <class T, class Formula, class Term>
WICK_INLINE Vec<T> fold_vectors(std::int64_t columns, T identity, const Term& term) {
  using V = Vec<T>;
  V total(identity);
  V other(identity);
  for_each_vector<T>(columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
    const V next = Formula::apply(other, term(column, count).first_or(count, V(identity)));
    other = total;
    total = next;
  });
  return Formula::apply(total, other);
}

/// Lane `i` of the result folds the lanes of `vectors[i]`, in a third of the steps that each would take alone.
template <class T, class Formula, int Count = Vec<T>::lanes>
WICK_INLINE Vec<T> fold_each(const Vec<T>* vectors) {
  if constexpr (Count == 1) {
    return *vectors;
  } else {
    constexpr int half = Count / 2;
    const Vec<T> a = fold_each<T, Formula, half>(vectors);
    const Vec<T> b = fold_each<T, Formula, half>(vectors + half);
    return Formula::apply(a.template alternated<half>(b), b.template alternated<half>(a).template exchanged<half>());
  }
}

template <class T, class Term>
WICK_INLINE T sum_row(std::int64_t columns, const Term& term) {
  return fold_lanes<T, formulas::Add>(fold_vectors<T, formulas::Add>(columns, 0, term));
}

template <class T>
[[gnu::flatten]] void centered_sums_of_rows(const CenteredSumsBlock<T>& block) {
  using V = Vec<T>;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const V center(block.centers[row * block.step]);
    V sums[4]{V(0), V(0), V(0), V(0)};
    V products[4]{V(0), V(0), V(0), V(0)};
    for_each_strip<T>(block.columns, [&](auto vectors, std::int64_t column, std::int64_t count) WICK_INLINED {
      WICK_UNROLL
      for (int i = 0; i < decltype(vectors)::value; ++i) {
        const std::int64_t first = row * block.pitch + column + i * V::lanes;
        const V x = (V::load(block.x + first, count) - center).first_or(count, V(0));
        const V weight = block.weights != nullptr ? V::load(block.weights + first, count) : x;
        sums[i] = sums[i] + weight;
        products[i] = fma(weight, x, products[i]);
      }
    });
    const auto total = [](const V* parts) WICK_INLINED {
      return fold_lanes<T, formulas::Add>((parts[0] + parts[1]) + (parts[2] + parts[3]));
    };
    block.sums[row * block.step] = total(sums);
    block.products[row * block.step] = total(products);
  }
}

template <class T>
[[gnu::flatten]] void centered_sums_of_columns(const CenteredSumsBlock<T>& block) {
  using V = Vec<T>;
  for_each_strip<T>(block.columns, [&](auto vectors, std::int64_t column, std::int64_t count) WICK_INLINED {
    constexpr int width = decltype(vectors)::value;
    V centers[width];
    V sums[width];
    V products[width];
    WICK_UNROLL
    for (int i = 0; i < width; ++i) {
      centers[i] = V::load(block.centers + column + i * V::lanes, count);
      sums[i] = products[i] = V(0);
    }
    for (std::int64_t row = 0, first = column; row < block.rows; ++row, first += block.pitch) {
      WICK_UNROLL
      for (int i = 0; i < width; ++i) {
        // The hardware's prefetcher does not follow rows that lie far apart.
        __builtin_prefetch(block.x + first + kRowsAhead * block.pitch + i * V::lanes);
        if (block.weights != nullptr)
          __builtin_prefetch(block.weights + first + kRowsAhead * block.pitch + i * V::lanes);
        const V x = V::load(block.x + first + i * V::lanes, count) - centers[i];
        const V weight = block.weights != nullptr ? V::load(block.weights + first + i * V::lanes, count) : x;
        sums[i] = sums[i] + weight;
        products[i] = fma(weight, x, products[i]);
      }
    }
    WICK_UNROLL
    for (int i = 0; i < width; ++i) {
      sums[i].store(block.sums + column + i * V::lanes, count);
      products[i].store(block.products + column + i * V::lanes, count);
    }
  });
}

template <class T>
[[gnu::flatten]] void softmax(const SoftmaxBlock<T>& shared) {
  using V = Vec<T>;
  const SoftmaxBlock<T> block = shared;  // the stores below could alias the original
  const std::int64_t columns = block.out.columns;
  // Each pass over a short row waits for the one before, so several rows take their turns together.
  const std::int64_t together = columns <= 512 ? V::lanes : 1;
  constexpr T lowest = formulas::identity_of<T, formulas::Maximum>();
  V partial[V::lanes]{};
  for (std::int64_t first = 0; first < block.out.rows; first += together) {
    const std::int64_t rows = block.out.rows - first < together ? block.out.rows - first : together;
    const auto each_row = [&](const auto& pass) WICK_INLINED {
      for (std::int64_t row = 0; row < rows; ++row)
        pass(row, block.values + (first + row) * block.out.pitch, block.out.data + (first + row) * block.out.pitch);
    };
    each_row([&](std::int64_t row, const T* in, T* /*out*/) WICK_INLINED {
      // A NaN reaches all results through the total.
      partial[row] = fold_vectors<T, Larger>(columns, lowest,
                                             [&](std::int64_t column, std::int64_t count)
                                                 WICK_INLINED { return V::load(in + column, count); });
    });
    const V largest = fold_each<T, Larger>(partial);
    T peaks[V::lanes];
    (block.allows_masked_rows ? select(largest == V(lowest), V(0), largest) : largest).store(peaks);

    each_row([&](std::int64_t row, const T* in, T* out) WICK_INLINED {
      const V peak(peaks[row]);
      partial[row] =
          fold_vectors<T, formulas::Add>(columns, 0, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
            const V weight = exp(V::load(in + column, count) - peak);
            if (!block.logarithm) weight.store(out + column, count);
            return weight;
          });
    });
    const V totals = fold_each<T, formulas::Add>(partial);
    T corrections[V::lanes];
    // Only a masked row adds up to zero.
    (block.logarithm ? log(totals) : select(totals == V(0), V(0), V(1) / totals)).store(corrections);

    each_row([&](std::int64_t row, const T* in, T* out) WICK_INLINED {
      const V peak(peaks[row]);
      const V correction(corrections[row]);
      for_each_vector<T>(columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
        const V result = block.logarithm ? V::load(in + column, count) - peak - correction
                                         : V::load(out + column, count) * correction;
        result.store(out + column, count);
      });
    });
  }
}

template <class T>
[[gnu::flatten]] void softmax_backward(const SoftmaxBlock<T>& shared) {
  using V = Vec<T>;
  const SoftmaxBlock<T> block = shared;
  for (std::int64_t row = 0; row < block.out.rows; ++row) {
    const T* const y = block.values + row * block.out.pitch;
    const T* const grads = block.grads + row * block.out.pitch;
    const V total(sum_row<T>(block.out.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
      const V grad = V::load(grads + column, count);
      return block.logarithm ? grad : grad * V::load(y + column, count);
    }));
    for_each_vector<T>(block.out.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
      const V grad = V::load(grads + column, count);
      const V value = V::load(y + column, count);
      (block.logarithm ? grad - exp(value) * total : value * (grad - total))
          .store(block.out.data + row * block.out.pitch + column, count);
    });
  }
}

/// One row of a layer norm's input, with mean 0 and deviation 1.
template <class T>
class StandardRow {
 public:
  using V = Vec<T>;

  WICK_INLINE StandardRow(const LayerNormBlock<T>& block, std::int64_t row) : x_(block.x + row * block.out.pitch) {
    const auto size = static_cast<T>(block.out.columns);
    if (block.centers) mean_ = V(sum_row<T>(block.out.columns, *this) / size);
    const T squares = sum_row<T>(block.out.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
      const V centered = (*this)(column, count);
      return centered * centered;
    });
    inverse_deviation = V(1) / sqrt(V(squares / size + block.eps));
  }

  WICK_INLINE V operator()(std::int64_t column, std::int64_t count) const {
    return (V::load(x_ + column, count) - mean_) * inverse_deviation;
  }

  V inverse_deviation{1};

 private:
  const T* x_;
  V mean_{0};
};

template <class T>
[[gnu::flatten]] void layer_norm(const LayerNormBlock<T>& shared) {
  using V = Vec<T>;
  const LayerNormBlock<T> block = shared;
  for (std::int64_t row = 0; row < block.out.rows; ++row) {
    const StandardRow<T> standard(block, row);
    for_each_vector<T>(block.out.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
      V y = standard(column, count);
      if (block.weight != nullptr) y = y * V::load(block.weight + column, count);
      if (block.bias != nullptr) y = y + V::load(block.bias + column, count);
      y.store(block.out.data + row * block.out.pitch + column, count);
    });
  }
}

template <class T>
[[gnu::flatten]] void layer_norm_backward(const LayerNormBlock<T>& shared) {
  using V = Vec<T>;
  const LayerNormBlock<T> block = shared;
  const auto size = static_cast<T>(block.out.columns);
  for (std::int64_t row = 0; row < block.out.rows; ++row) {
    const StandardRow<T> standard(block, row);
    const T* const grads = block.grads + row * block.out.pitch;
    const auto weighted = [&](std::int64_t column, std::int64_t count) WICK_INLINED {
      const V grad = V::load(grads + column, count);
      return block.weight != nullptr ? grad * V::load(block.weight + column, count) : grad;
    };
    const V mean(block.centers ? sum_row<T>(block.out.columns, weighted) / size : 0);
    const V slope(sum_row<T>(block.out.columns,
                             [&](std::int64_t column, std::int64_t count)
                                 WICK_INLINED { return weighted(column, count) * standard(column, count); }) /
                  size);
    for_each_vector<T>(block.out.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
      const V x = standard(column, count);
      const V grad = V::load(grads + column, count);
      const V result = (weighted(column, count) - mean - x * slope) * standard.inverse_deviation;
      fma(grad, x, V::load(block.weight_grad + column, count)).store(block.weight_grad + column, count);
      (grad + V::load(block.bias_grad + column, count)).store(block.bias_grad + column, count);
      result.store(block.out.data + row * block.out.pitch + column, count);
    });
  }
}

template <class T>
[[gnu::flatten]] void resample(const ResampleBlock<T>& shared) {
  using V = Vec<T>;
  const ResampleBlock<T> block = shared;
  if (block.has_one_source_each && block.out.pitch == 1) {
    const std::int64_t first = block.starts[0];
    for (std::int64_t row = 0; row < block.out.rows; ++row)
      block.out.data[row] = block.weights[first + row] * block.in[block.sources[first + row]];
    return;
  }
  for (std::int64_t row = 0; row < block.out.rows; ++row) {
    const std::int64_t first = block.starts[row];
    const std::int64_t end = block.starts[row + 1];
    T* const out = block.out.data + row * block.out.pitch;
    if (block.out.columns == 1) {
      T total = 0;
      for (std::int64_t k = first; k < end; ++k)
        total += block.weights[k] * block.in[block.sources[k] * block.out.pitch];
      *out = total;
      continue;
    }
    for_each_vector<T>(block.out.columns, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
      V total(0);
      for (std::int64_t k = first; k < end; ++k) {
        total = fma(V(block.weights[k]), V::load(block.in + block.sources[k] * block.out.pitch + column, count), total);
      }
      total.store(out + column, count);
    });
  }
}

template <class T, class Settings>
[[gnu::flatten]] void update(const Settings& shared_settings, const UpdateBlock<T>& shared) {
  using V = Vec<T>;
  const Settings settings = shared_settings;
  const UpdateBlock<T> block = shared;
  for_each_vector<T>(block.count, [&](std::int64_t column, std::int64_t count) WICK_INLINED {
    V values[1 + formulas::kMaxState];
    WICK_UNROLL
    for (int i = 0; i <= formulas::kMaxState; ++i)
      values[i] = block.before[i] != nullptr ? V::load(block.before[i] + column, count) : V(0);
    formulas::update(settings, values[0], V::load(block.grad + column, count), values + 1);
    WICK_UNROLL
    for (int i = 0; i <= formulas::kMaxState; ++i) {
      if (block.before[i] != nullptr) values[i].store(block.after[i] + column, count);
    }
  });
}

template <class T>
constexpr RowLoops<T> row_loops() {
  return {centered_sums_of_rows<T>,
          centered_sums_of_columns<T>,
          softmax<T>,
          softmax_backward<T>,
          layer_norm<T>,
          layer_norm_backward<T>,
          resample<T>,
          update<T, SgdUpdate>,
          update<T, AdamUpdate>,
          update<T, RmspropUpdate>};
}

}  // namespace wick::cpu::WICK_ISA
