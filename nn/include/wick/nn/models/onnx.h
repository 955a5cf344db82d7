#pragma once

#include <wick/nn/module.h>
#include <wick/onnx.h>

namespace wick::nn {

/// An ONNX graph as a module, whose `forward` calls Wick's ops. Its weights are parameters under their names in the
/// file. It takes its inputs in order or by name, and returns its one output, or all by name.
class WICK_API OnnxModel : public ModuleBase<OnnxModel> {
 public:
  static constexpr std::int64_t kNewestOpset = 29;

  /// Refuses a model with anything that Wick cannot run, and lists all of that.
  explicit OnnxModel(onnx::Model model);

  TensorTree forward(const TensorTree& inputs) const;
  void members(Members& members) override;
  std::string extra_repr() const override;

  /// What it was made from, with the tensors of its state dict on `meta`.
  const onnx::Model& source() const;

  /// The operators that it runs.
  static std::vector<std::string> operators();

 private:
  struct Program;

  std::shared_ptr<const Program> program_;
  std::vector<Tensor> weights_;
  /// Has no elements. It follows `to`, and so tells where to compute, and what the file's usual floating type has
  /// become.
  Tensor marker_;
};

}  // namespace wick::nn
