#pragma once

#include <wick/grad_mode.h>
#include <wick/tensor.h>

#include <any>
#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

namespace wick::autograd {

/// Adds the gradients of `outputs` to the `grad()` of every leaf that they depend on. `grad_outputs` weighs each
/// output, and may be left out for those with one element.
WICK_API void backward(const std::vector<Tensor>& outputs, const std::vector<Tensor>& grad_outputs = {},
                       const BackwardOptions& options = {});

/// From a hook: has `callback` called once this thread's `backward` has succeeded. False if there is none under way.
WICK_API bool queue_callback(std::function<void()> callback);

struct GradOptions {
  bool retain_graph = false;
  bool create_graph = false;

  /// Whether an input that the outputs do not depend on gives an undefined tensor instead of an error.
  bool allow_unused = false;
};

/// Returns the gradients of `outputs` for `inputs`, computes no others, and changes no tensor's `grad()`.
WICK_API std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                                  const std::vector<Tensor>& grad_outputs = {}, const GradOptions& options = {});

/// Calls `function`, keeps none of its intermediate results, and runs it again in the backward pass, with the same
/// random numbers and autocast. It may use parameters that are not among `inputs`, and must outlive that pass.
WICK_API Tensor checkpoint(std::function<Tensor(const std::vector<Tensor>&)> function,
                           const std::vector<Tensor>& inputs);

/// What the two halves of a `Function` share.
class WICK_API Context {
 public:
  /// Keeps tensors for `saved_tensors`, which fails if one was overwritten in between.
  void save_for_backward(std::vector<Tensor> tensors) { tensors_ = std::move(tensors); }
  const std::vector<Tensor>& saved_tensors() const { return tensors_; }

  /// Counts the tensors among the arguments.
  bool needs_input_grad(std::size_t input) const { return input < needs_.size() && needs_[input]; }

  /// For values other than tensors.
  std::map<std::string, std::any> saved_data;

 private:
  friend class FunctionNode;

  std::vector<Tensor> tensors_;
  std::vector<bool> needs_;
};

using ForwardFunction = std::function<std::vector<Tensor>(Context&)>;
using BackwardFunction = std::function<std::vector<Tensor>(Context&, const std::vector<Tensor>& grad_outputs)>;

/// Runs `forward` without recording, and makes `backward` the gradient of its results for `inputs`.
WICK_API std::vector<Tensor> apply_function(const std::vector<Tensor>& inputs, const ForwardFunction& forward,
                                            BackwardFunction backward);

/// The base of a function with a gradient of your own. `Derived` has two static members:
/// `forward(Context&, arguments...)` returns a tensor or a vector of them, and `backward(Context&, grad_outputs)`
/// returns a vector with a gradient, possibly undefined, for each tensor among the arguments.
template <class Derived>
struct Function {
  template <class... Arguments>
  static auto apply(const Arguments&... arguments) {
    std::vector<Tensor> inputs;
    (collect(arguments, inputs), ...);
    const auto forward = [&](Context& context) { return std::vector<Tensor>{Derived::forward(context, arguments...)}; };
    std::vector<Tensor> outputs = apply_function(inputs, forward, Derived::backward);
    if constexpr (std::is_same_v<decltype(Derived::forward(std::declval<Context&>(), arguments...)), Tensor>) {
      return Tensor(outputs[0]);
    } else {
      return outputs;
    }
  }

 private:
  template <class Argument>
  static void collect(const Argument& argument, std::vector<Tensor>& inputs) {
    if constexpr (std::is_same_v<Argument, Tensor>) inputs.push_back(argument);
    if constexpr (std::is_same_v<Argument, std::vector<Tensor>>) {
      inputs.insert(inputs.end(), argument.begin(), argument.end());
    }
  }
};

}  // namespace wick::autograd
