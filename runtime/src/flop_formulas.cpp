#include <wick/flop_formulas.h>
#include <wick/internal/check.h>

namespace wick {
namespace {

/// Of the sizes but the first `skipped` and the last `dropped`.
double product(const Shape& shape, std::size_t skipped = 0, std::size_t dropped = 0) {
  double result = 1;
  for (std::size_t d = skipped; d + dropped < shape.size(); ++d) result *= static_cast<double>(shape[d]);
  return result;
}

double matrix_flops(std::string_view name, const Shape& a, const Shape& b, std::size_t rank) {
  check(a.size() == rank && b.size() == rank && a.back() == b[rank - 2] && (rank == 2 || a[0] == b[0]),
        "{}: tensors of shapes {} and {} cannot be multiplied", name, a, b);
  return 2 * product(a) * static_cast<double>(b.back());
}

/// For so many products over the features of the keys, and so many over those of the values.
double attention_flops(const Shape& query, const Shape& key, const Shape& value, int with_keys, int with_values) {
  check(query.size() >= 2 && key.size() >= 2 && value.size() >= 2 && query.back() == key.back() &&
            key[key.size() - 2] == value[value.size() - 2],
        "sdpa_flop_count: shapes {}, {} and {} are not [..., L, E], [..., S, E] and [..., S, V]", query, key, value);
  return 2 * product(query, 0, 1) * static_cast<double>(key[key.size() - 2]) *
         static_cast<double>(with_keys * key.back() + with_values * value.back());
}

}  // namespace

double mm_flop(const Shape& a, const Shape& b) { return matrix_flops("mm_flop", a, b, 2); }
double bmm_flop(const Shape& a, const Shape& b) { return matrix_flops("bmm_flop", a, b, 3); }

double conv_flop_count(const Shape& input, const Shape& weight, const Shape& output, bool transposed) {
  const Shape& windows = transposed ? input : output;
  check(weight.size() > 2 && input.size() == weight.size() && output.size() == weight.size() && windows[1] == weight[0],
        "conv_flop_count: an input of {}, a weight of {} and an output of {} make no convolution", input, weight,
        output);
  return 2 * product(windows) * product(weight, 1);
}

double sdpa_flop_count(const Shape& query, const Shape& key, const Shape& value) {
  return attention_flops(query, key, value, 1, 1);
}

double sdpa_backward_flop_count(const Shape& query, const Shape& key, const Shape& value) {
  return attention_flops(query, key, value, 3, 2);
}

}  // namespace wick
