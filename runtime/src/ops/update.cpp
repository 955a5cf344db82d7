#include <wick/dispatch.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/ops/update.h>

namespace wick {
namespace {

OutputSpecs infer_update(const OpCall& call) {
  const Tensor& parameter = call.inputs[1];
  OutputSpecs outputs;
  for (const Tensor& tensor : call.inputs) {
    check(tensor.shape() == parameter.shape() && is_floating_point(tensor.dtype()) &&
              tensor.device() == parameter.device(),
          "{}: a {} gradient or state of shape {} on {} does not fit a parameter of shape {} on {}", call.op.name,
          tensor.dtype(), tensor.shape(), tensor.device(), parameter.shape(), parameter.device());
    if (&tensor != call.inputs.data()) outputs.push_back(tensor.spec());
  }
  return outputs;
}

constexpr Op update_op(std::string_view name) { return {.name = name, .infer = infer_update, .updates = {1, 2, 3, 4}}; }

constinit const Op kSgd = update_op("sgd_update");
constinit const Op kAdam = update_op("adam_update");
constinit const Op kRmsprop = update_op("rmsprop_update");

void update(const Op& op, const Tensor& parameter, const Tensor& grad, std::span<const Tensor> state,
            std::size_t state_size, const std::any& settings) {
  check(state.size() == state_size, "{}: these settings need {} tensors of state, not {}", op.name, state_size,
        state.size());
  FixedVector<Tensor, 1 + kMaxOutputs> inputs{grad, parameter};
  for (const Tensor& tensor : state) inputs.push_back(tensor);
  const NoGrad no_grad;
  dispatch({op, inputs, settings, std::span(inputs).subspan(1)});
}

}  // namespace

void update_(const Tensor& parameter, const Tensor& grad, std::span<const Tensor> state, const SgdUpdate& settings) {
  update(kSgd, parameter, grad, state, settings.momentum != 0 ? 1 : 0, settings);
}

void update_(const Tensor& parameter, const Tensor& grad, std::span<const Tensor> state, const AdamUpdate& settings) {
  update(kAdam, parameter, grad, state, settings.amsgrad ? 3 : 2, settings);
}

void update_(const Tensor& parameter, const Tensor& grad, std::span<const Tensor> state,
             const RmspropUpdate& settings) {
  update(kRmsprop, parameter, grad, state, 1 + (settings.momentum != 0 ? 1 : 0) + (settings.centered ? 1 : 0),
         settings);
}

}  // namespace wick
