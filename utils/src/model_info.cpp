#include <wick/flop_counter.h>
#include <wick/grad_mode.h>
#include <wick/model_info.h>
#include <wick/storage.h>

#include <algorithm>

#include "model_options.h"

namespace wick {
namespace {

/// Lets a model run on placeholders without a lasting effect, such as on its running statistics or the random stream.
class DryRun final : public Mode {
 protected:
  OpOutputs handle(const OpCall& call) override {
    const Tensor* destination = call.destinations.data();
    const auto lacks_data = [](const Tensor& input) { return input.defined() && !input.has_data(); };
    if (call.in_place() && (destination->storage()->id() < first_own_id_ || call.op.random ||
                            std::any_of(call.inputs.begin(), call.inputs.end(), lacks_data))) {
      infer_outputs(call);
      return OpOutputs(call.destinations);
    }
    return call.op.decompose != nullptr ? decompose(call) : dispatch(call);
  }

 private:
  std::uint64_t first_own_id_ = Storage(Storage::Placeholder{}, 0, Device::meta()).id();
};

std::int64_t count_elements(const nn::Module& model, bool only_trainable) {
  std::int64_t count = 0;
  for (const Tensor& parameter : model.parameters())
    count += !only_trainable || parameter.requires_grad() ? parameter.numel() : 0;
  return count;
}

}  // namespace

std::int64_t get_num_params(const nn::Module& model) { return count_elements(model, false); }
std::int64_t get_num_gradients(const nn::Module& model) { return count_elements(model, true); }

std::int64_t get_num_layers(nn::Module& model) {
  const auto modules = model.named_modules();
  return std::count_if(modules.begin(), modules.end(),
                       [](const auto& entry) { return entry.second->named_children().empty(); });
}

double get_flops(nn::Module& model, const TensorTree& example_inputs) {
  std::vector<Tensor> inputs = example_inputs.leaves();
  for (Tensor& input : inputs) {
    if (input.defined()) input = Tensor::placeholder(input.spec());
  }
  const NoGrad no_grad;
  DryRun dry_run;
  FlopCounterMode counter;
  model(example_inputs.with_leaves(inputs));
  return counter.total_flops() / 1e9;
}

double get_flops(nn::Module& model, const Shape& input_shape) {
  const TensorOptions options = input_options(model);
  const DType dtype = model.input_specs.empty() || is_floating_point(model.input_specs[0].dtype)
                          ? options.dtype.value_or(DType::f32)
                          : model.input_specs[0].dtype;
  return get_flops(model, Tensor::placeholder(TensorSpec::contiguous(input_shape, dtype, options.device)));
}

}  // namespace wick
