#pragma once

#include <wick/tensor.h>

#include <any>
#include <atomic>
#include <span>
#include <string_view>

namespace wick {

inline constexpr std::size_t kMaxOutputs = 4;

using OpOutputs = FixedVector<Tensor, kMaxOutputs>;
using OutputSpecs = FixedVector<TensorSpec, kMaxOutputs>;

class Backward;
struct Op;

/// One use of an op. It refers to its arguments and does not own them.
struct OpCall {
  const Op& op;
  std::span<const Tensor> inputs;  ///< an absent optional input is undefined
  const std::any& attributes;

  /// The existing tensors that an in-place call overwrites, one for each output.
  std::span<const Tensor> destinations{};

  bool in_place() const { return !destinations.empty(); }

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

/// A set of positions among an op's inputs or outputs.
class Positions {
 public:
  constexpr Positions() = default;
  constexpr Positions(std::initializer_list<unsigned> positions) {
    for (const unsigned position : positions) bits_ |= 1U << position;
  }

  constexpr bool contains(std::size_t position) const { return position < 32 && ((bits_ >> position) & 1U) != 0; }

 private:
  std::uint32_t bits_ = 0;
};

/// The tensors that an op's gradient reads, and that are therefore kept until the backward pass.
struct Keeps {
  Positions inputs{};

  /// Inputs that only the gradients of the other inputs read, as with the factors of a product.
  Positions factors{};
  Positions outputs{};
};

/// The dtype to which `Autocast` brings an op's floating inputs.
enum class Precision : std::uint8_t { unchanged, reduced, full };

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

  /// Sets the inputs' gradients, through other ops. A composite without one is differentiated part by part.
  void (*gradient)(Backward&) = nullptr;
  Keeps keeps{};

  /// Outputs that only serve the gradient, such as the winners of a pooling, and have none of their own.
  Positions by_products{};

  /// Floating-point operations at two per multiply-add. Only products are counted.
  double (*flops)(const OpCall&, const OpOutputs&) = nullptr;

  Precision autocast = Precision::unchanged;

  /// Each output element depends only on the inputs' elements at its position, so the op can join an epilogue.
  bool pointwise = false;

  /// Inputs that an output may replace where they lie, even though the op is not pointwise.
  Positions updates{};

  /// The result differs from call to call, so it is never folded or replayed.
  bool random = false;

  /// The dispatcher's memo of where kernel tables keep this op.
  mutable std::atomic<int> table_slot{-1};
};

/// The device on which a call's inputs are. CPU scalars mix with any device, and any tensor with `meta`.
WICK_API Device common_device(const OpCall& call);

/// The dtype in which operands meet. As in PyTorch, scalars raise it only if they are of a higher kind (bool, integer,
/// floating) than every other operand.
WICK_API DType result_type(std::span<const Tensor> operands);

}  // namespace wick
