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
  StagedKernel(std::unique_ptr<Kernel> inner, std::vector<Stage> inputs, std::optional<Stage> output,
               WorkspaceLayout workspace, std::size_t input_count)
      : inner_(std::move(inner)),
        inputs_(std::move(inputs)),
        output_(output),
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
    void* const result = output_ ? output_->memory.in(context.workspace) : outputs[0];
    inner_->run({context.device, context.threads, inner_workspace_.in(context.workspace)}, addresses, {&result, 1});
    if (output_) output_->copy.run(context.threads, result, outputs[0]);
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return inner_->can_overwrite(input); }
  std::string algorithm() const override { return inner_->algorithm() + " (staged)"; }

 private:
  std::unique_ptr<Kernel> inner_;
  std::vector<Stage> inputs_;
  std::optional<Stage> output_;
  WorkspaceLayout workspace_;
  Scratch<const void*> addresses_;
  Scratch<std::byte> inner_workspace_;
};

bool differs(const Tensor& tensor, const std::optional<TensorSpec>& form) {
  return form && !form->same_layout(tensor.spec());
}

}  // namespace

std::unique_ptr<Kernel> prepare_staged(const KernelRequest& request, const Staging& staging,
                                       const std::function<std::unique_ptr<Kernel>(const KernelRequest&)>& prepare) {
  WorkspaceLayout workspace;
  std::vector<Tensor> inputs(request.inputs.begin(), request.inputs.end());
  std::vector<Stage> input_stages;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!differs(inputs[i], staging.inputs[i])) continue;
    const TensorSpec& form = *staging.inputs[i];
    input_stages.push_back({i, StridedCopy(inputs[i].spec(), form), workspace.add<std::byte>(form.extent_bytes())});
    inputs[i] = Tensor::placeholder(form);
  }
  Tensor output = request.outputs[0];
  std::optional<Stage> output_stage;
  if (differs(output, staging.output)) {
    const TensorSpec& form = *staging.output;
    output_stage = {0, StridedCopy(form, output.spec()), workspace.add<std::byte>(form.extent_bytes())};
    output = Tensor::placeholder(form);
  }

  auto inner = prepare({request.op, request.attributes, inputs, {&output, 1}, request.epilogue, request.threads});
  if (input_stages.empty() && !output_stage) return inner;
  return std::make_unique<StagedKernel>(std::move(inner), std::move(input_stages), output_stage, workspace,
                                        inputs.size());
}

}  // namespace wick::cpu
