#include "dry_run.h"

#include <wick/internal/check.h>

namespace wick {

DryRun::DryRun(const nn::Module& original)
    : model(original.clone([](const Tensor& tensor) { return tensor.detach(); })) {
  model->eval().apply([](nn::Module& module) { module.clear_hooks(); });
}

OpOutputs DryRun::handle(const OpCall& call) {
  if (call.op.view != nullptr) return dispatch(call);
  if (call.op.decompose != nullptr) return decompose(call);
  std::vector<Tensor> inputs(call.inputs.begin(), call.inputs.end());
  bool is_possible = !call.op.random;
  for (Tensor& input : inputs) {
    if (input.defined() && is_stale(input)) input = Tensor::placeholder(input.spec());
    is_possible = is_possible && (!input.defined() || input.has_data());
  }
  for (const Tensor& destination : call.destinations) is_possible = is_possible && !is_foreign(destination);
  const OpCall known{call.op, inputs, call.attributes, call.destinations};
  if (is_possible) return dispatch(known);

  OpOutputs outputs(call.destinations);
  for (const TensorSpec& spec : infer_outputs(known)) {
    if (!call.in_place()) outputs.push_back(Tensor::placeholder(spec));
  }
  for (const Tensor& destination : call.destinations) stale_.insert(destination.storage()->id());
  return outputs;
}

void DryRun::on_access(const Tensor& tensor, Access access) {
  if (is_stale(tensor) || (access == Access::write && is_foreign(tensor)))
    throw MissingData(fmt::format("the values of a tensor of shape {} are known only in a real run", tensor.shape()));
}

}  // namespace wick
