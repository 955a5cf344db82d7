#include "staging.h"

#include <algorithm>

#include "copy.h"
#include "workspace.h"

namespace wick::cpu {
namespace {

struct Stage {
  std::size_t argument;
  StridedCopy copy;
  Scratch<std::byte> memory;
};

class StagedKernel final : public Kernel {
 public:
  StagedKernel(std::unique_ptr<Kernel> inner, std::vector<Stage> inputs, std::vector<Stage> outputs,
               WorkspaceLayout workspace, std::size_t input_count)
      : inner_(std::move(inner)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        workspace_(workspace),
        addresses_(workspace_.add<const void*>(static_cast<std::int64_t>(input_count))),
        inner_workspace_(workspace_.add<std::byte>(inner_->workspace_bytes())) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const std::span<const void*> addresses(addresses_.in(context.workspace), inputs.size());
    std::copy(inputs.begin(), inputs.end(), addresses.begin());
    for (const Stage& stage : inputs_) {
      addresses[stage.argument] = stage.memory.in(context.workspace);
      stage.copy.run(context.threads, inputs[stage.argument], stage.memory.in(context.workspace));
    }
    FixedVector<void*, kMaxOutputs> results(outputs);
    for (const Stage& stage : outputs_) results[stage.argument] = stage.memory.in(context.workspace);
    inner_->run({context.device, context.threads, inner_workspace_.in(context.workspace)}, addresses, results);
    for (const Stage& stage : outputs_)
      stage.copy.run(context.threads, results[stage.argument], outputs[stage.argument]);
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return inner_->can_overwrite(input); }
  std::string algorithm() const override { return inner_->algorithm() + " (staged)"; }

 private:
  std::unique_ptr<Kernel> inner_;
  std::vector<Stage> inputs_;
  std::vector<Stage> outputs_;
  WorkspaceLayout workspace_;
  Scratch<const void*> addresses_;
  Scratch<std::byte> inner_workspace_;
};

/// Replaces each tensor that differs from its form by a placeholder, and returns the copies that bridge the two.
std::vector<Stage> stage(std::vector<Tensor>& tensors, std::span<const std::optional<TensorSpec>> forms,
                         bool are_inputs, WorkspaceLayout& workspace) {
  std::vector<Stage> stages;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::optional<TensorSpec>& form = forms[i];
    if (!form || !tensors[i].defined() || form->same_layout(tensors[i].spec())) continue;
    const TensorSpec& own = tensors[i].spec();
    stages.push_back({i, are_inputs ? StridedCopy(own, *form) : StridedCopy(*form, own),
                      workspace.add<std::byte>(form->extent_bytes())});
    tensors[i] = Tensor::placeholder(*form);
  }
  return stages;
}

}  // namespace

std::unique_ptr<Kernel> prepare_staged(const KernelRequest& request, const Staging& staging,
                                       const std::function<std::unique_ptr<Kernel>(const KernelRequest&)>& prepare) {
  WorkspaceLayout workspace;
  std::vector<Tensor> inputs(request.inputs.begin(), request.inputs.end());
  std::vector<Tensor> outputs(request.outputs.begin(), request.outputs.end());
  std::vector<Stage> input_stages = stage(inputs, staging.inputs, true, workspace);
  std::vector<Stage> output_stages = stage(outputs, staging.outputs, false, workspace);
  auto inner = prepare({request.op, request.attributes, inputs, outputs, request.epilogue, request.threads,
                        request.training, request.candidate});
  if (input_stages.empty() && output_stages.empty()) return inner;
  return std::make_unique<StagedKernel>(std::move(inner), std::move(input_stages), std::move(output_stages), workspace,
                                        inputs.size());
}

std::unique_ptr<Kernel> prepare_along(const KernelRequest& request, const Axes& axes, DType input, DType output,
                                      const std::function<std::unique_ptr<Kernel>()>& prepare) {
  Staging staging(request);
  staging.inputs[0] = axes.form(request.inputs[0].shape(), input);
  staging.outputs[0] = axes.form(request.outputs[0].shape(), output);
  return prepare_staged(request, staging, [&](const KernelRequest& /*staged*/) { return prepare(); });
}

}  // namespace wick::cpu
