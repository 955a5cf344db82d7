#pragma once

#include <wick/dispatch.h>
#include <wick/grad_mode.h>
#include <wick/nn/module.h>
#include <wick/storage.h>

#include <algorithm>

namespace wick {

/// A copy of a model's modules over the same memory. What its `forward` stores in a field does not reach the original.
inline std::shared_ptr<nn::Module> stand_in_for(const nn::Module& model) {
  return model.clone([](const Tensor& tensor) { return tensor.detach(); });
}

/// Lets a model run, also on placeholders, without a lasting effect on its tensors or on the random stream.
class DryRun final : public Mode {
 protected:
  OpOutputs handle(const OpCall& call) override {
    const auto lacks_data = [](const Tensor& input) { return input.defined() && !input.has_data(); };
    if (call.in_place() && (call.destinations[0].storage()->id() < first_own_id_ || call.op.random ||
                            std::any_of(call.inputs.begin(), call.inputs.end(), lacks_data))) {
      infer_outputs(call);
      return OpOutputs(call.destinations);
    }
    return call.op.decompose != nullptr ? decompose(call) : dispatch(call);
  }

 private:
  NoGrad no_grad_;
  std::uint64_t first_own_id_ = Storage(Storage::Placeholder{}, 0, Device::meta()).id();
};

}  // namespace wick
