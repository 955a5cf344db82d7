// Groups of a few channels would leave most of each vector idle. Several then pass for one, whose weights are zero
// between different ones.
#include <cstring>

#include "copy.h"
#include "loops.h"
#include "packed_weights.h"

namespace wick::cpu {
namespace {

/// Runs a kernel on other weights than the caller's.
class ReweightedKernel final : public Kernel {
 public:
  ReweightedKernel(std::unique_ptr<Kernel> inner, Tensor weight, std::size_t inputs)
      : inner_(std::move(inner)),
        weight_(std::move(weight)),
        addresses_(workspace_.add<const void*>(static_cast<std::int64_t>(inputs))),
        inner_workspace_(workspace_.add<std::byte>(inner_->workspace_bytes())) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    const std::span<const void*> addresses(addresses_.in(context.workspace), inputs.size());
    std::copy(inputs.begin(), inputs.end(), addresses.begin());
    addresses[kWeightInput] = weight_.storage()->data();
    inner_->run({context.device, context.threads, inner_workspace_.in(context.workspace)}, addresses, outputs);
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool can_overwrite(std::size_t input) const override { return inner_->can_overwrite(input); }
  std::string algorithm() const override { return inner_->algorithm() + ", merged groups"; }

 private:
  std::unique_ptr<Kernel> inner_;
  Tensor weight_;
  WorkspaceLayout workspace_;
  Scratch<const void*> addresses_;
  Scratch<std::byte> inner_workspace_;
};

/// Kept with `weight`.
Tensor block_diagonal(const Tensor& weight, std::int64_t groups, std::int64_t merged) {
  const TensorSpec& own = weight.spec();
  const Shape& shape = own.shape;
  const TensorSpec wide =
      TensorSpec::contiguous({shape[0], merged * shape[1], shape[2], shape[3]}, own.dtype, own.device);
  std::vector key{weight.storage_offset(), static_cast<std::int64_t>(own.dtype), groups, merged};
  for (const Shape& list : {shape, own.strides}) key.insert(key.end(), list.begin(), list.end());
  const auto make = [&] {
    const std::int64_t outs = shape[0] / groups;
    const auto by_groups = [&](TensorSpec spec, std::int64_t shift) {
      const Shape strides = spec.strides;
      spec.shape = {groups / merged, merged, outs, shape[1], shape[2], shape[3]};
      spec.strides = {merged * outs * strides[0],
                      outs * strides[0] + shift * strides[1],
                      strides[0],
                      strides[1],
                      strides[2],
                      strides[3]};
      return spec;
    };
    auto storage = std::make_shared<Storage>(wide.extent_bytes(), own.device);
    std::memset(storage->data(), 0, wide.extent_bytes());
    StridedCopy(by_groups(own, 0), by_groups(wide, shape[1]))
        .run(1, weight.storage()->data() + weight.storage_offset() * size_of(own.dtype), storage->data());
    return storage;
  };
  return {weight.storage()->derived(key, make), wide, 0};
}

}  // namespace

std::unique_ptr<Kernel> prepare_merged_groups(const KernelRequest& request, const Product& product) {
  std::int64_t merged = window_loops<float>().lanes / std::max(product.in_channels, product.out_channels);
  while (merged > 1 && product.groups % merged != 0) --merged;
  if (merged <= 1 || product.is_depthwise() || product.in_channels == 0 || !has_lasting_weights(request))
    return nullptr;

  std::vector<Tensor> inputs(request.inputs.begin(), request.inputs.end());
  const Tensor& weight = inputs[kWeightInput] = block_diagonal(inputs[kWeightInput], product.groups, merged);
  Conv2dOptions options = request.attributes_as<Conv2dOptions>();
  options.groups /= merged;
  KernelRequest wider = request;
  wider.inputs = inputs;
  return std::make_unique<ReweightedKernel>(
      prepare_convolution(wider, describe_convolution(inputs[kActivationInput].spec(), weight.spec(),
                                                      request.outputs[0].spec(), options)),
      weight, inputs.size());
}

}  // namespace wick::cpu
