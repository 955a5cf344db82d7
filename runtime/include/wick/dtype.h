#pragma once

#include <wick/export.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace wick {

/// Element types, in the order in which they promote.
enum class DType : std::uint8_t { boolean, u8, i8, i32, i64, f16, bf16, f32, f64 };

inline constexpr std::array kDTypes{DType::boolean, DType::u8,   DType::i8,  DType::i32, DType::i64,
                                    DType::f16,     DType::bf16, DType::f32, DType::f64};

/// The bits of an IEEE binary16 number.
struct Half {
  std::uint16_t bits;
};

/// The bits of a bfloat16 number.
struct BFloat16 {
  std::uint16_t bits;
};

/// Bytes per element.
constexpr std::int64_t size_of(DType dtype) {
  constexpr std::array<std::int64_t, kDTypes.size()> sizes{1, 1, 1, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<std::size_t>(dtype)];
}

constexpr bool is_floating_point(DType dtype) { return dtype >= DType::f16; }

/// The dtype whose elements have the C++ type `T`.
template <class T>
constexpr DType dtype_of() {
  constexpr bool is_signed_integer = std::is_integral_v<T> && std::is_signed_v<T>;
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return DType::u8;
  } else if constexpr (is_signed_integer && sizeof(T) == 1) {
    return DType::i8;
  } else if constexpr (is_signed_integer && sizeof(T) == 4) {
    return DType::i32;
  } else if constexpr (is_signed_integer && sizeof(T) == 8) {
    return DType::i64;
  } else if constexpr (std::is_same_v<T, Half>) {
    return DType::f16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DType::bf16;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::f32;
  } else {
    static_assert(std::is_same_v<T, double>, "no dtype has this element type");
    return DType::f64;
  }
}

/// The smallest dtype that holds both, as in PyTorch.
WICK_API DType promote_types(DType a, DType b);

/// "f32", "bool" and so on.
WICK_API std::string_view to_string(DType dtype);

/// The inverse of `to_string`.
WICK_API DType parse_dtype(std::string_view name);

}  // namespace wick
