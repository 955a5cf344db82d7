#pragma once

#include <wick/tensor.h>

#include <any>
#include <atomic>
#include <span>
#include <string_view>

namespace wick {

inline constexpr std::size_t kMaxOutputs = 3;

using OpOutputs = FixedVector<Tensor, kMaxOutputs>;
using OutputSpecs = FixedVector<TensorSpec, kMaxOutputs>;

struct Op;

/// One use of an op. It refers to its arguments and does not own them.
struct OpCall {
  const Op& op;
  std::span<const Tensor> inputs;  ///< an absent optional input is undefined
  const std::any& attributes;

  /// The existing tensor that an in-place call overwrites, or null.
  const Tensor* destination = nullptr;

  template <class T>
  const T& attributes_as() const {
    return std::any_cast<const T&>(attributes);
  }
};

/// Where a view lies in its input's storage.
struct ViewSpec {
  TensorSpec spec;
  std::int64_t offset = 0;
};

/// All that the runtime knows about an op; define each once, with static lifetime. An op is one of three kinds:
/// a primitive has `infer` and a kernel per back end, a view has `view`, and a composite has `infer` and `decompose`.
struct Op {
  /// Back ends register their kernels under this.
  std::string_view name;

  /// Checks the arguments and describes the outputs.
  OutputSpecs (*infer)(const OpCall&) = nullptr;

  /// Checks the arguments and describes a view of the first input.
  ViewSpec (*view)(const OpCall&) = nullptr;

  /// Computes the op through other ops, on back ends that have no kernel for it.
  OpOutputs (*decompose)(const OpCall&) = nullptr;

  /// Floating-point operations at two per multiply-add. Only products are counted.
  double (*flops)(const OpCall&, const OpOutputs&) = nullptr;

  /// Each output element depends only on the inputs' elements at its position, so the op can join an epilogue.
  bool pointwise = false;

  /// The result differs from call to call, so it is never folded or replayed.
  bool random = false;

  /// The dispatcher's memo of where kernel tables keep this op.
  mutable std::atomic<int> table_slot{-1};
};

/// The device on which a call's inputs are. CPU scalars mix with any device, and any tensor with `meta`.
WICK_API Device common_device(const OpCall& call);

}  // namespace wick
