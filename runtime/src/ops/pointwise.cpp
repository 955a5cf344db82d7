#include "pointwise.h"

#include <wick/internal/check.h>
#include <wick/ops/factories.h>

#include "copy.h"

namespace wick {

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

OutputSpecs infer_real(const OpCall& call) {
  OutputSpecs outputs = infer_pointwise(call);
  if (!is_floating_point(outputs[0].dtype)) outputs[0].dtype = DType::f32;
  return outputs;
}

OutputSpecs infer_numeric(const OpCall& call) {
  OutputSpecs outputs = infer_pointwise(call);
  check(outputs[0].dtype != DType::boolean, "{}: not defined for bool; convert the tensor with to()", call.op.name);
  return outputs;
}

Tensor Operand::as_tensor(DType beside) const {
  if (tensor_ != nullptr) return *tensor_;
  const bool is_real = number_.dtype() == DType::f64 || is_floating_point(beside);
  return scalar_tensor(number_, is_real ? promote_types(beside, DType::f32) : number_.dtype());
}

Tensor apply(const Op& op, std::initializer_list<Operand> operands, const Tensor* destination) {
  constexpr std::size_t most_operands = 5;
  DType widest = DType::boolean;
  bool only_scalars = true;
  for (const Operand& operand : operands) {
    if (operand.tensor() == nullptr) continue;
    const TensorSpec& spec = operand.tensor()->spec();
    if (spec.dtype != widest) widest = promote_types(widest, spec.dtype);
    only_scalars = only_scalars && spec.shape.empty();
  }
  FixedVector<Tensor, most_operands> inputs;
  for (const Operand& operand : operands) inputs.push_back(operand.as_tensor(widest));
  Tensor result = std::move(dispatch({op, inputs, {}, {destination, destination != nullptr ? 1U : 0U}})[0]);
  // A number does not widen a scalar tensor of its own kind, any more than it widens a larger one.
  const bool was_widened = only_scalars && destination == nullptr && widest != DType::boolean &&
                           result.dtype() > widest && is_floating_point(result.dtype()) == is_floating_point(widest);
  return was_widened ? result.to(widest) : std::move(result);
}

void zero_gradient(Backward& backward) {
  for (std::size_t input = 0; input < 2; ++input) {
    if (backward.needs(input)) backward.set(input, Tensor(backward.input_spec(input).packed()).zero_());
  }
}

}  // namespace wick
