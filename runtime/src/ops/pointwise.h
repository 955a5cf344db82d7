#pragma once

#include <wick/backward.h>
#include <wick/ops/pointwise.h>

#include <initializer_list>

namespace wick {

/// Broadcasts the inputs. The result is laid out like the first input that has all of its elements.
OutputSpecs infer_pointwise(const OpCall& call);

/// For ops whose result is real even if the inputs are whole.
OutputSpecs infer_real(const OpCall& call);

/// For ops that mean nothing on truth values.
OutputSpecs infer_numeric(const OpCall& call);

/// For ops whose result has the dtype of one input, however wide the others are.
template <std::size_t Input>
OutputSpecs infer_with_dtype_of(const OpCall& call) {
  OutputSpecs outputs = infer_pointwise(call);
  outputs[0].dtype = call.inputs[Input].dtype();
  return outputs;
}

/// Calls a pointwise op on operands that may be plain numbers, in place if there is a `destination`.
Tensor apply(const Op& op, std::initializer_list<Operand> operands, const Tensor* destination = nullptr);

/// `x * scale + shift`, of the dtype of `x` however wide the others are.
Tensor scale_and_shift(const Tensor& x, const Tensor& scale, const Tensor& shift);

/// The gradient of an op that is constant between its steps.
void zero_gradient(Backward& backward);

}  // namespace wick
