#include <wick/autograd.h>
#include <wick/internal/check.h>
#include <wick/ops/factories.h>

#include <algorithm>

#include "node.h"

namespace wick::autograd {

class FunctionNode final : public Node {
 public:
  FunctionNode(std::vector<Edge> edges, BackwardFunction backward)
      : Node(std::move(edges)), backward_(std::move(backward)) {
    for (const Edge& edge : this->edges) context_.needs_.push_back(edge.node != nullptr);
  }

  std::vector<Tensor> call(const std::vector<Tensor>& inputs, const ForwardFunction& forward) {
    std::vector<std::uint64_t> versions;
    versions.reserve(inputs.size());
    for (const Tensor& input : inputs) versions.push_back(input.defined() ? input.storage()->version() : 0);
    const NoGrad no_grad;
    std::vector<Tensor> results = forward(context_);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      check(!edges[i].node || inputs[i].storage()->version() == versions[i],
            "Function: forward overwrote input {}, which requires gradients; work on a clone()", i);
    }
    for (const Tensor& tensor : std::exchange(context_.tensors_, {})) {
      saved_.push_back({SavedTensor(tensor), position_of(tensor, inputs), position_of(tensor, results)});
    }
    for (Tensor& result : results) {
      // A later write to a result that shared an input's memory would change the input behind its history's back.
      const auto shares_memory = [&](const Tensor& input) {
        return input.defined() && input.storage() == result.storage();
      };
      result = std::any_of(inputs.begin(), inputs.end(), shares_memory) ? result.clone() : result.detach();
      add_output(shared_from_this(), result);
    }
    return results;
  }

  void apply(Step& step) override {
    Context context = context_;
    context.needs_ = step.needs;
    for (const auto& [tensor, input, output] : saved_) {
      const Edge history = input < edges.size()      ? edges[input]
                           : output < outputs.size() ? Edge{shared_from_this(), static_cast<std::uint32_t>(output)}
                                                     : Edge{};
      context.tensors_.push_back(tensor.unpack(kName, history));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!step.grads[i].defined()) step.grads[i] = Tensor(outputs[i].spec.packed()).zero_();
    }
    std::vector<Tensor> grads = backward_(context, step.grads);
    check(grads.size() == edges.size(), "Function: backward returned {} gradients, but forward took {} tensors",
          grads.size(), edges.size());
    for (std::size_t i = 0; i < grads.size(); ++i) step.results[i].value = std::move(grads[i]);
  }

  void release() override {
    is_released_ = is_released_ || !saved_.empty();
    saved_ = {};
  }

  void check_not_released() const override {
    if (is_released_) refuse_second_pass(kName);
  }

 private:
  static constexpr std::string_view kName = "a Function";

  /// A saved tensor, and its positions among the inputs and outputs: past the end if it is not there.
  struct Saved {
    SavedTensor tensor;
    std::size_t input;
    std::size_t output;
  };

  static std::size_t position_of(const Tensor& tensor, const std::vector<Tensor>& list) {
    const auto is_same = [&](const Tensor& other) { return other.identity() == tensor.identity(); };
    return static_cast<std::size_t>(std::find_if(list.begin(), list.end(), is_same) - list.begin());
  }

  BackwardFunction backward_;
  Context context_;
  std::vector<Saved> saved_;
  bool is_released_ = false;
};

std::vector<Tensor> apply_function(const std::vector<Tensor>& inputs, const ForwardFunction& forward,
                                   BackwardFunction backward) {
  const auto has_gradient = [](const Tensor& input) { return input.defined() && input.requires_grad(); };
  if (is_grad_enabled() && std::any_of(inputs.begin(), inputs.end(), has_gradient)) {
    return std::make_shared<FunctionNode>(edges_of(inputs), std::move(backward))->call(inputs, forward);
  }
  const NoGrad no_grad;
  Context unused;
  return forward(unused);
}

}  // namespace wick::autograd
