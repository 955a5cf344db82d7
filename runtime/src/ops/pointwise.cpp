#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/ops/pointwise.h>

#include <optional>

#include "copy.h"

namespace wick {
namespace {

/// PyTorch's rule: scalars raise the result's dtype only if they are of a higher kind than every other operand.
DType result_type(std::span<const Tensor> inputs) {
  std::optional<DType> arrays;
  std::optional<DType> scalars;
  for (const Tensor& input : inputs) {
    std::optional<DType>& group = input.dim() > 0 ? arrays : scalars;
    group = promote_types(group.value_or(DType::boolean), input.dtype());
  }
  if (!arrays || !scalars) return arrays ? *arrays : *scalars;
  const bool higher_kind = *arrays == DType::boolean || (is_floating_point(*scalars) && !is_floating_point(*arrays));
  return higher_kind ? *scalars : *arrays;
}

/// Broadcasts the inputs. The result is laid out like the first input that has all of its elements.
OutputSpecs infer_pointwise(const OpCall& call) {
  Shape shape = call.inputs[0].shape();
  for (const Tensor& input : call.inputs.subspan(1)) shape = broadcast_shapes(call.op.name, shape, input.shape());
  const DType dtype = result_type(call.inputs);
  const Device device = common_device(call);
  for (const Tensor& input : call.inputs) {
    if (input.shape() == shape && !input.spec().is_expanded()) {
      return {TensorSpec::ordered(shape, input.spec().dim_order(), dtype, device)};
    }
  }
  return {TensorSpec::contiguous(shape, dtype, device)};
}

/// For ops whose result is real even if the inputs are whole.
OutputSpecs infer_real(const OpCall& call) {
  OutputSpecs outputs = infer_pointwise(call);
  if (!is_floating_point(outputs[0].dtype)) outputs[0].dtype = DType::f32;
  return outputs;
}

/// For ops that mean nothing on truth values.
OutputSpecs infer_numeric(const OpCall& call) {
  OutputSpecs outputs = infer_pointwise(call);
  check(outputs[0].dtype != DType::boolean, "{}: not defined for bool; convert the tensor with to()", call.op.name);
  return outputs;
}

constinit const Op kAdd{.name = "add", .infer = infer_pointwise, .pointwise = true};
constinit const Op kSub{.name = "sub", .infer = infer_numeric, .pointwise = true};
constinit const Op kMul{.name = "mul", .infer = infer_pointwise, .pointwise = true};
constinit const Op kDiv{.name = "div", .infer = infer_real, .pointwise = true};
constinit const Op kMaximum{.name = "maximum", .infer = infer_pointwise, .pointwise = true};
constinit const Op kMinimum{.name = "minimum", .infer = infer_pointwise, .pointwise = true};
constinit const Op kAddcmul{.name = "addcmul", .infer = infer_numeric, .pointwise = true};
constinit const Op kNeg{.name = "neg", .infer = infer_numeric, .pointwise = true};
constinit const Op kAbs{.name = "abs", .infer = infer_numeric, .pointwise = true};
constinit const Op kExp{.name = "exp", .infer = infer_real, .pointwise = true};
constinit const Op kLog{.name = "log", .infer = infer_real, .pointwise = true};
constinit const Op kSqrt{.name = "sqrt", .infer = infer_real, .pointwise = true};
constinit const Op kRsqrt{.name = "rsqrt", .infer = infer_real, .pointwise = true};
constinit const Op kTanh{.name = "tanh", .infer = infer_real, .pointwise = true};
constinit const Op kSigmoid{.name = "sigmoid", .infer = infer_real, .pointwise = true};
constinit const Op kRelu{.name = "relu", .infer = infer_numeric, .pointwise = true};
constinit const Op kSilu{.name = "silu", .infer = infer_real, .pointwise = true};

/// Calls `op` on operands that may be plain numbers, in place if there is a `destination`.
template <class... Operands>
Tensor apply(const Op& op, const Tensor* destination, const Operands&... operands) {
  const bool wide = (operands.is_f64_tensor() || ...);
  const std::array inputs{operands.as_tensor(wide)...};
  return std::move(dispatch({op, inputs, {}, destination})[0]);
}

const Tensor& update(const Op& op, const Tensor& x, const Operand& other) {
  apply(op, &x, Operand(x), other);
  return x;
}

}  // namespace

Tensor Operand::as_tensor(bool wide) const {
  if (tensor_ != nullptr) return *tensor_;
  return scalar_tensor(number_, number_.dtype() == DType::f64 && !wide ? DType::f32 : number_.dtype());
}

Tensor add(const Operand& a, const Operand& b) { return apply(kAdd, nullptr, a, b); }
Tensor sub(const Operand& a, const Operand& b) { return apply(kSub, nullptr, a, b); }
Tensor mul(const Operand& a, const Operand& b) { return apply(kMul, nullptr, a, b); }
Tensor div(const Operand& a, const Operand& b) { return apply(kDiv, nullptr, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return apply(kMaximum, nullptr, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return apply(kMinimum, nullptr, a, b); }
Tensor addcmul(const Operand& a, const Operand& b, const Operand& c) { return apply(kAddcmul, nullptr, a, b, c); }

Tensor neg(const Tensor& x) { return call_op(kNeg, {x}); }
Tensor abs(const Tensor& x) { return call_op(kAbs, {x}); }
Tensor exp(const Tensor& x) { return call_op(kExp, {x}); }
Tensor log(const Tensor& x) { return call_op(kLog, {x}); }
Tensor sqrt(const Tensor& x) { return call_op(kSqrt, {x}); }
Tensor rsqrt(const Tensor& x) { return call_op(kRsqrt, {x}); }
Tensor tanh(const Tensor& x) { return call_op(kTanh, {x}); }
Tensor sigmoid(const Tensor& x) { return call_op(kSigmoid, {x}); }
Tensor relu(const Tensor& x) { return call_op(kRelu, {x}); }
Tensor silu(const Tensor& x) { return call_op(kSilu, {x}); }

const Tensor& relu_(const Tensor& x) {
  call_op_into(x, kRelu, {x});
  return x;
}

const Tensor& operator+=(const Tensor& x, const Operand& other) { return update(kAdd, x, other); }
const Tensor& operator-=(const Tensor& x, const Operand& other) { return update(kSub, x, other); }
const Tensor& operator*=(const Tensor& x, const Operand& other) { return update(kMul, x, other); }
const Tensor& operator/=(const Tensor& x, const Operand& other) { return update(kDiv, x, other); }

}  // namespace wick
