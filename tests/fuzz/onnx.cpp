// The ONNX reader, and the operators on whatever it has read.

#include "target.h"

namespace {

/// A graph is a program, and may rightly ask for any amount of time and memory.
class Budget final : public wick::Mode {
  wick::OpOutputs handle(const wick::OpCall& call) override {
    if (++calls_ > 2000) throw wick::Error("too many ops");
    if (call.op.view != nullptr) return {small(dispatch(call)[0])};
    for (const wick::TensorSpec& spec : infer_outputs(call)) small(wick::Tensor::placeholder(spec));
    return call.op.decompose != nullptr ? decompose(call) : dispatch(call);
  }

  int calls_ = 0;

 public:
  static wick::Tensor small(const wick::Tensor& tensor) {
    double elements = 1;
    for (const std::int64_t size : tensor.shape()) elements *= static_cast<double>(std::max<std::int64_t>(size, 1));
    if (elements > 20'000) throw wick::Error("too large");
    return tensor;
  }
};

}  // namespace

void exercise(std::string_view input) {
  using namespace wick;
  const auto model = load_model_from_memory(std::as_bytes(std::span(input)));
  for (const Tensor& example : ExampleInputs().placeholders(*model).leaves()) Budget::small(example);
  const TensorTree inputs = ExampleInputs().tensors(*model);
  const InferenceMode inference;
  Budget budget;
  (*model)(inputs);
}
