#pragma once

#include <wick/dispatch.h>

namespace wick {

namespace autograd {
class OpNode;
struct Step;
}  // namespace autograd

/// What an op's `gradient` works with. Gradient recording is on only if the caller asked to differentiate again.
class WICK_API Backward {
 public:
  /// The gradient of an output; zeros if nothing depended on it.
  const Tensor& grad(std::size_t output = 0) const;

  /// A tensor that the op `keeps`; an error if it was overwritten since. Undefined for an absent input.
  Tensor input(std::size_t position) const;
  Tensor output(std::size_t position = 0) const;

  /// Whether an input's gradient is wanted. At least one is.
  bool needs(std::size_t input) const;

  /// Describes an input whose gradient is wanted.
  const TensorSpec& input_spec(std::size_t position) const;

  template <class T>
  const T& attributes_as() const {
    return std::any_cast<const T&>(attributes());
  }

  /// Gives an input its gradient, which is then summed over broadcast dimensions and converted to the input's dtype.
  void set(std::size_t input, Tensor gradient);

  /// For a view of part of its input: adds `grad()` to that part of the input's gradient, without touching the rest.
  void add_to_viewed_part();

  /// `call_op` for a pointwise op on `grad()` and `others`, which writes over `grad()` if nothing else can see it.
  Tensor consume_grad(const Op& op, std::initializer_list<Tensor> others);

 private:
  friend class autograd::OpNode;
  Backward(autograd::OpNode& node, autograd::Step& step) : node_(node), step_(step) {}

  const std::any& attributes() const;

  autograd::OpNode& node_;
  autograd::Step& step_;
};

}  // namespace wick
