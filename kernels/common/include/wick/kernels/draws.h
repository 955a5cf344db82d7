#pragma once

#include <wick/kernel.h>
#include <wick/kernels/box_muller.h>
#include <wick/kernels/portable.h>
#include <wick/ops/random.h>

#include <cmath>
#include <limits>

// How the words of a stream become random values, the same on every device. Each value takes the next one or two
// words, and a draw fills `count` of them, which are those of whole blocks.
namespace wick::draws {

inline constexpr int kBlockWords = 4;

template <class Draw>
inline constexpr int kWordsEach = sizeof(typename Draw::Value) == 8 ? 2 : 1;

WICK_PORTABLE std::uint64_t long_word(const std::uint32_t* words, std::int64_t i) {
  return std::uint64_t{words[2 * i]} << 32 | words[2 * i + 1];
}

template <class T>
class Real {
 public:
  using Value = T;

  Real(const RandomAttributes& attributes, bool normal)
      : normal_(normal),
        bits_(normal ? std::numeric_limits<T>::digits : precision_of(attributes.spec.dtype)),
        unit_(std::ldexp(T{1}, -bits_)),
        offset_(static_cast<T>(attributes.offset)),
        scale_(static_cast<T>(attributes.scale)) {}

  WICK_PORTABLE void operator()(const std::uint32_t* words, std::int64_t count, T* values) const {
    fill(words, count, values, [](T* pairs, std::int64_t size, T mean, T deviation) {
      for (std::int64_t i = 0; i < size; i += 2) box_muller(pairs[i], pairs[i + 1], mean, deviation);
    });
  }

  /// `to_normal(values, count, mean, deviation)` applies `box_muller` to each pair.
  template <class ToNormal>
  WICK_PORTABLE void fill(const std::uint32_t* words, std::int64_t count, T* values, const ToNormal& to_normal) const {
    const T offset = normal_ ? 0 : offset_;
    const T scale = normal_ ? 1 : scale_;
    for (std::int64_t i = 0; i < count; ++i) values[i] = offset + scale * uniform(words, i);
    if (normal_) to_normal(values, count, offset_, scale_);
  }

 private:
  /// Bits of a dtype's significand. A uniform draw has no more, or rounding could carry it up to 1.
  static int precision_of(DType dtype) {
    return dtype == DType::f64 ? 53 : dtype == DType::f32 ? 24 : dtype == DType::f16 ? 11 : 8;
  }

  WICK_PORTABLE T uniform(const std::uint32_t* words, std::int64_t i) const {
    const std::uint64_t word = sizeof(T) == 4 ? std::uint64_t{words[i]} << 32 : long_word(words, i);
    return static_cast<T>(static_cast<std::int64_t>(word >> (64 - bits_))) * unit_;
  }

  bool normal_;
  int bits_;
  T unit_;
  T offset_;
  T scale_;
};

struct Bernoulli {
  using Value = bool;

  WICK_PORTABLE void operator()(const std::uint32_t* words, std::int64_t count, bool* values) const {
    for (std::int64_t i = 0; i < count; i += kBlockWords) {
      values[i] = words[i] < limit;
      values[i + 1] = words[i + 1] < limit;
      values[i + 2] = words[i + 2] < limit;
      values[i + 3] = words[i + 3] < limit;
    }
  }

  std::uint64_t limit;
};

struct Integer {
  using Value = std::int64_t;

  WICK_PORTABLE void operator()(const std::uint32_t* words, std::int64_t count, std::int64_t* values) const {
    for (std::int64_t i = 0; i < count; ++i)
      values[i] = static_cast<std::int64_t>(low + (long_word(words, i) * static_cast<__uint128_t>(range) >> 64));
  }

  std::uint64_t low;
  std::uint64_t range;
};

inline constexpr std::array kOps{"uniform", "normal", "bernoulli", "randint"};

/// Calls `visitor` with the draw of a request for one of `kOps`.
template <class Visitor>
auto visit(const KernelRequest& request, const Visitor& visitor) {
  const auto& attributes = request.attributes_as<RandomAttributes>();
  const std::string_view op = request.op.name;
  const auto low = static_cast<std::uint64_t>(attributes.low);
  if (op == "randint") return visitor(Integer{low, static_cast<std::uint64_t>(attributes.high) - low});
  if (op == "bernoulli")
    return visitor(Bernoulli{static_cast<std::uint64_t>(std::llround(std::ldexp(attributes.offset, 32)))});
  if (attributes.spec.dtype == DType::f64) return visitor(Real<double>(attributes, op == "normal"));
  return visitor(Real<float>(attributes, op == "normal"));
}

}  // namespace wick::draws
