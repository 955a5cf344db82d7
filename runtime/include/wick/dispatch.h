#pragma once

#include <wick/op.h>

#include <any>
#include <initializer_list>

namespace wick {

/// Runs an op: through autocast, gradient recording and this thread's modes, innermost first, and then on its device.
WICK_API OpOutputs dispatch(const OpCall& call);

/// `dispatch` for an op with one output.
WICK_API Tensor call_op(const Op& op, std::initializer_list<Tensor> inputs, const std::any& attributes = {});

/// `dispatch` with the result written over `destination`, which may be one of the inputs.
WICK_API void call_op_into(const Tensor& destination, const Op& op, std::initializer_list<Tensor> inputs,
                           const std::any& attributes = {});

/// The specs of a call's outputs; for an in-place call, the destinations', once they are known to fit.
WICK_API OutputSpecs infer_outputs(const OpCall& call);

/// Sees every op that its thread runs from its construction to its destruction. Modes end in reverse order, as local
/// variables do.
class WICK_API Mode {
 public:
  enum class Access { read, write };

  Mode();
  virtual ~Mode();
  Mode(const Mode&) = delete;
  Mode& operator=(const Mode&) = delete;

  /// Whether this thread has any mode.
  static bool any_active();

  /// Tells this thread's modes that code outside any op is about to touch a tensor's memory.
  static void announce_access(const Tensor& tensor, Access access);

 protected:
  /// Produces the call's outputs. The mode is suspended meanwhile, so `dispatch(call)` passes the call on.
  virtual OpOutputs handle(const OpCall& call) = 0;

  virtual void on_access(const Tensor& /*tensor*/, Access /*access*/) {}

  /// From `handle`: runs a composite op's parts with this mode watching.
  OpOutputs decompose(const OpCall& call);

 private:
  friend OpOutputs dispatch(const OpCall& call);
  Mode* outer_;
};

}  // namespace wick
