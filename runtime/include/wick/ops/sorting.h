#pragma once

#include <wick/ops/reduction.h>

namespace wick {

/// Of the op "argsort", which gives the first `count` indices of the order.
struct SortAttributes {
  std::size_t dim = 0;
  std::int64_t count = 0;
  bool descending = false;
};

// All are stable, and take NaN for the largest value.
WICK_API Tensor argsort(const Tensor& x, std::int64_t dim = -1, bool descending = false);
WICK_API ValuesAndIndices sort(const Tensor& x, std::int64_t dim = -1, bool descending = false);
WICK_API ValuesAndIndices topk(const Tensor& x, std::int64_t k, std::int64_t dim = -1, bool largest = true);

}  // namespace wick
