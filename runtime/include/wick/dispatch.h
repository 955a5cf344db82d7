#pragma once

#include <wick/op.h>

#include <any>
#include <functional>
#include <initializer_list>

namespace wick {

class Plan;
struct Scope;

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

  struct Interests {
    /// Whether modules and `RecordFunction`s should open scopes.
    bool watches_scopes = false;

    /// Whether `on_replay` will do for a compiled model, which otherwise runs op by op.
    bool accepts_plans = false;
  };

  Mode() : Mode(Interests{}) {}
  explicit Mode(const Interests& interests);
  virtual ~Mode();
  Mode(const Mode&) = delete;
  Mode& operator=(const Mode&) = delete;

  // Of this thread's modes.
  static bool any_active();
  static bool any_watches_scopes();
  static bool any_needs_ops();

  /// Tells this thread's modes that code outside any op is about to touch a tensor's memory.
  static void announce_access(const Tensor& tensor, Access access);

 protected:
  /// Produces the call's outputs. The mode is suspended meanwhile, so `dispatch(call)` passes the call on.
  virtual OpOutputs handle(const OpCall& call) = 0;

  virtual void on_access(const Tensor& /*tensor*/, Access /*access*/) {}
  virtual void on_scope_start(const Scope& /*scope*/) {}
  virtual void on_scope_end(const Scope& /*scope*/) noexcept {}

  /// A plan has just been replayed, and its steps took these times.
  virtual void on_replay(const Plan& /*plan*/, std::span<const double> /*seconds*/) {}

  /// From `handle`: runs a composite op's parts with this mode watching.
  OpOutputs decompose(const OpCall& call);

 private:
  friend OpOutputs dispatch(const OpCall& call);
  friend class Plan;
  friend class RecordFunction;

  static void for_each(const std::function<void(Mode&)>& visit);

  Mode* outer_;
  Interests combined_;  ///< with those of the outer modes
};

}  // namespace wick
