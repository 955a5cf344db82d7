#include "execute.h"

#include <wick/dispatch.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/parallel.h>
#include <wick/storage.h>

#include <algorithm>
#include <optional>

namespace wick {
namespace {

constexpr std::size_t kMaxInputs = 16;

/// Bool, integer or floating: a result may be written to a tensor of its own kind or a later one.
int kind_of(DType dtype) { return is_floating_point(dtype) ? 2 : dtype == DType::boolean ? 0 : 1; }

void check_destination(const OpCall& call, const OutputSpecs& outputs) {
  const Tensor& destination = *call.destination;
  const std::string_view op = call.op.name;
  const TensorSpec& result = outputs[0];
  check(outputs.size() == 1 && call.op.decompose == nullptr, "{}: the op cannot run in place", op);
  check(result.shape == destination.shape(), "{}: a result of shape {} cannot overwrite a tensor of shape {}", op,
        result.shape, destination.shape());
  check(kind_of(result.dtype) <= kind_of(destination.dtype()), "{}: a {} result cannot overwrite a {} tensor", op,
        result.dtype, destination.dtype());
  check(result.device == destination.device() || destination.device().is_meta(),
        "{}: a result on {} cannot overwrite a tensor on {}", op, result.device, destination.device());
  check(
      !destination.storage()->is_read_only(),
      "{}: the tensor is a read-only copy, since view() could not alias its source; write to the source, or clone() it",
      op);
  check(!destination.spec().is_expanded(), "{}: cannot write to an expanded tensor, whose elements share memory", op);
  check(!destination.requires_grad() || !is_grad_enabled(),
        "{}: cannot overwrite a tensor that requires gradients; do it inside a NoGrad scope", op);
}

/// A kernel may read an element and then write that same element, but no other that it has yet to read.
bool safe_to_read_while_writing(const OpCall& call, const Tensor& input) {
  const Tensor& destination = *call.destination;
  return !overlap(input, destination) || (call.op.pointwise && address_of(input) == address_of(destination) &&
                                          input.spec().same_layout(destination.spec()));
}

void run_kernel(const OpCall& call, const OpOutputs& outputs) {
  const Device device = executing_device(call.inputs, outputs[0].device());
  const int threads = get_num_threads();
  const auto kernel = prepare_kernel(
      device,
      {.op = call.op, .attributes = call.attributes, .inputs = call.inputs, .outputs = outputs, .threads = threads});

  FixedVector<const void*, kMaxInputs> input_data;
  FixedVector<void*, kMaxOutputs> output_data;
  for (const Tensor& input : call.inputs) input_data.push_back(input.defined() ? address_of(input) : nullptr);
  for (const Tensor& output : outputs) output_data.push_back(address_of(output));
  std::optional<Storage> workspace;
  if (const std::int64_t bytes = kernel->workspace_bytes(); bytes > 0) workspace.emplace(bytes, device);
  kernel->run({.device = device, .threads = threads, .workspace = workspace ? workspace->data() : nullptr}, input_data,
              output_data);
}

OpOutputs execute_in_place(const OpCall& call, bool inputs_have_data) {
  const Tensor& destination = *call.destination;
  if (destination.has_data() && destination.numel() > 0) {
    check(inputs_have_data, "{}: cannot overwrite a tensor's data from one that has none (meta or a placeholder)",
          call.op.name);
    FixedVector<Tensor, kMaxInputs> inputs;
    for (const Tensor& input : call.inputs) {
      inputs.push_back(!input.defined() || safe_to_read_while_writing(call, input) ? input : input.clone());
    }
    run_kernel({call.op, inputs, call.attributes}, {destination});
  }
  destination.storage()->mark_written();
  return {destination};
}

}  // namespace

std::byte* address_of(const Tensor& tensor) {
  return tensor.storage()->data() + tensor.storage_offset() * size_of(tensor.dtype());
}

bool overlap(const Tensor& a, const Tensor& b) {
  const std::less<> before;
  return a.device() == b.device() && before(address_of(a), address_of(b) + b.spec().extent_bytes()) &&
         before(address_of(b), address_of(a) + a.spec().extent_bytes());
}

Device common_device(const OpCall& call) {
  std::optional<Device> common;
  for (const Tensor& input : call.inputs) {
    if (!input.defined() || (input.device().is_cpu() && input.dim() == 0)) continue;
    if (input.device().is_meta()) return Device::meta();
    if (common && *common != input.device()) {
      fail("{}: tensors are on both {} and {}; move them to one device with to()", call.op.name, *common,
           input.device());
    }
    common = input.device();
  }
  return common.value_or(Device::cpu());
}

Device executing_device(std::span<const Tensor> inputs, Device output) {
  for (const Tensor& input : inputs) {
    if (output.is_cpu() && input.defined()) output = input.device();
  }
  return output;
}

bool has_kernel(const OpCall& call, const OutputSpecs& outputs) {
  const Device device = executing_device(call.inputs, outputs[0].device);
  return !device.is_meta() && backend_of(device).find_kernel(call.op) != nullptr;
}

std::unique_ptr<Kernel> prepare_kernel(Device device, const KernelRequest& request) {
  const KernelEntry* entry = backend_of(device).find_kernel(request.op);
  std::unique_ptr<Kernel> kernel = entry != nullptr ? entry->prepare(request) : nullptr;
  if (!kernel) {
    const Tensor& typical = request.inputs.empty() ? request.outputs[0] : request.inputs[0];
    fail("{}: there is no kernel for {} on {}; convert or move the tensors with to()", request.op.name, typical.dtype(),
         device);
  }
  return kernel;
}

OutputSpecs infer_outputs(const OpCall& call) {
  OutputSpecs outputs = call.op.infer(call);
  if (call.destination != nullptr) {
    check_destination(call, outputs);
    outputs[0] = call.destination->spec();
  }
  return outputs;
}

OpOutputs execute(const OpCall& call) {
  if (call.op.view != nullptr) {
    const ViewSpec view = call.op.view(call);
    return {Tensor(call.inputs[0].storage(), view.spec, view.offset, call.inputs[0])};
  }
  const OutputSpecs specs = infer_outputs(call);
  if (call.op.decompose != nullptr && !has_kernel(call, specs)) return call.op.decompose(call);

  const bool inputs_have_data = std::all_of(call.inputs.begin(), call.inputs.end(),
                                            [](const Tensor& input) { return !input.defined() || input.has_data(); });
  if (call.destination != nullptr) return execute_in_place(call, inputs_have_data);

  OpOutputs outputs;
  bool any_elements = false;
  for (const TensorSpec& spec : specs) {
    outputs.push_back(inputs_have_data ? Tensor(spec) : Tensor::placeholder(spec));
    outputs.back().storage()->mark_written();
    any_elements |= spec.numel() > 0;
  }
  if (any_elements && outputs[0].has_data()) run_kernel(call, outputs);
  return outputs;
}

}  // namespace wick
