#include <wick/backend.h>
#include <wick/dispatch.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/storage.h>

#include <algorithm>

#include "execute.h"
#include "thread_state.h"

namespace wick {
namespace {

/// Tensors on `meta` follow the CPU's setting.
std::uint64_t bit_of(Device device) { return std::uint64_t{1} << std::max(device.backend_id(), 0); }

AutocastState changed(AutocastState state, Device device, DType dtype, bool enabled) {
  check(!enabled || dtype == DType::bf16 || dtype == DType::f16, "autocast: the dtype must be bf16 or f16, not {}",
        dtype);
  const std::uint64_t bit = bit_of(device);
  state.enabled = (state.enabled & ~bit) | (enabled ? bit : 0);
  state.uses_f16 = (state.uses_f16 & ~bit) | (enabled && dtype == DType::f16 ? bit : 0);
  const bool is_slow = enabled && dtype == DType::bf16 && !device.is_meta() && !backend_of(device).has_fast_bf16();
  state.stays_f32 = (state.stays_f32 & ~bit) | (is_slow ? bit : 0);
  return state;
}

/// `x` as `dtype`. In inference a parameter is converted once for each of its values, so that what kernels pack from
/// the copy is kept too.
Tensor converted(const Tensor& x, DType dtype) {
  if (is_grad_enabled() || !x.requires_grad() || !x.has_data() || Mode::any_needs_ops()) return x.to(dtype);
  TensorSpec spec = x.spec().packed();
  spec.dtype = dtype;
  std::vector<std::int64_t> key{-1, static_cast<std::int64_t>(dtype), x.storage_offset()};
  key.insert(key.end(), x.shape().begin(), x.shape().end());
  key.insert(key.end(), x.strides().begin(), x.strides().end());
  return {x.storage()->derived(key, [&] { return x.to(dtype).storage(); }), spec};
}

}  // namespace

AutocastState autocast_state() { return thread_state.autocast; }

std::optional<DType> autocast_dtype(Device device) {
  const AutocastState& state = thread_state.autocast;
  if ((state.enabled & bit_of(device)) == 0) return std::nullopt;
  if ((state.stays_f32 & bit_of(device)) != 0) return DType::f32;
  return (state.uses_f16 & bit_of(device)) != 0 ? DType::f16 : DType::bf16;
}

Autocast::Autocast(Device device, DType dtype, bool enabled)
    : Autocast(changed(autocast_state(), device, dtype, enabled)) {}
Autocast::Autocast(const AutocastState& state) : outer_(std::exchange(thread_state.autocast, state)) {}
Autocast::~Autocast() { thread_state.autocast = outer_; }

OpOutputs dispatch_with_autocast(const OpCall& call) {
  FixedVector<Tensor, kMaxInputs> inputs(call.inputs);
  const std::optional<DType> reduced = autocast_dtype(common_device(call));
  const Autocast done{AutocastState{}};
  for (Tensor& input : inputs) {
    if (!reduced || !input.defined() || !is_floating_point(input.dtype()) || input.dtype() == DType::f64) continue;
    const DType dtype = call.op.autocast == Precision::reduced ? *reduced : DType::f32;
    if (input.dtype() != dtype) input = converted(input, dtype);
  }
  return dispatch({call.op, inputs, call.attributes});
}

}  // namespace wick
