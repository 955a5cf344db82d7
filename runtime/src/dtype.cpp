#include <wick/dtype.h>
#include <wick/internal/check.h>

#include <algorithm>

namespace wick {

DType promote_types(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::f16 && high == DType::bf16) return DType::f32;
  if (low == DType::u8 && high == DType::i8) return DType::i32;  // PyTorch's i16 has no counterpart
  return high;
}

std::string_view to_string(DType dtype) {
  constexpr std::array<std::string_view, kDTypes.size()> names{"bool", "u8",   "i8",  "i32", "i64",
                                                               "f16",  "bf16", "f32", "f64"};
  return names[static_cast<std::size_t>(dtype)];
}

DType parse_dtype(std::string_view name) {
  std::string known;
  for (const DType dtype : kDTypes) {
    if (to_string(dtype) == name) return dtype;
    known += fmt::format(" {}", dtype);
  }
  fail("unknown dtype '{}'; the dtypes are:{}", name, known);
}

}  // namespace wick
