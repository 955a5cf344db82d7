#pragma once

#include <wick/device.h>
#include <wick/dtype.h>

#include <cstdint>
#include <optional>

namespace wick {

/// Which back ends this thread autocasts on, and to what. Bit `i` stands for the back end with id `i`.
struct AutocastState {
  std::uint64_t enabled = 0;
  std::uint64_t uses_f16 = 0;
  std::uint64_t stays_f32 = 0;

  bool operator==(const AutocastState&) const = default;
};

WICK_API AutocastState autocast_state();

/// The dtype of products on `device` in this scope; empty if autocast is off there.
WICK_API std::optional<DType> autocast_dtype(Device device);

/// Mixed precision for a scope: convolutions, products and attention run in `dtype` (bf16 or f16), while softmax, sums,
/// layer norms and losses give f32. f64 tensors are left alone. Scopes nest, and a backward pass follows its forward
/// pass wherever it runs. On a device where bf16 would be slower than f32, a bf16 scope computes in f32.
class WICK_API Autocast {
 public:
  explicit Autocast(Device device = Device::cpu(), DType dtype = DType::bf16, bool enabled = true);

  /// Takes over another thread's state, or enforces one whatever it costs.
  explicit Autocast(const AutocastState& state);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

 private:
  AutocastState outer_;
};

/// `Autocast` under PyTorch's name: `const auto mixed = wick::autocast(device);`.
[[nodiscard]] inline Autocast autocast(Device device = Device::cpu(), DType dtype = DType::bf16, bool enabled = true) {
  return Autocast(device, dtype, enabled);
}

}  // namespace wick
