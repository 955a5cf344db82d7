#include <wick/dispatch.h>
#include <wick/fuse.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/parallel.h>
#include <wick/tensor_handles.h>

#include <algorithm>

#include "fusion_pairs.h"

namespace wick {
namespace {

/// Gives `layer` new tensors, and leaves the old ones as they were. Changes nothing if the result overflows f16.
bool try_to_fold(nn::WeightedLayer& layer, const nn::BatchNorm& norm) {
  const NoGrad no_grad;
  const Tensor& weight = layer.weight;
  const auto* const deconv = dynamic_cast<const nn::ConvTranspose2d*>(&layer);
  const std::int64_t groups = deconv != nullptr ? deconv->options().groups : 1;
  const std::int64_t channels = deconv != nullptr ? weight.size(1) * groups : weight.size(0);
  check(norm.running_var.defined(), "fuse: the batch norm has no running statistics, or is folded already");
  check(norm.running_var.numel() == channels, "fuse: {} has {} output channels, but the batch norm has {}",
        layer.type_name(), channels, norm.running_var.numel());

  const DType wide = promote_types(promote_types(weight.dtype(), norm.running_var.dtype()), DType::f32);
  Tensor scale = rsqrt(norm.running_var.to(wide) + norm.options.eps);
  if (norm.weight.defined()) scale = scale * norm.weight;
  Tensor bias = (layer.bias.defined() ? layer.bias.to(wide) - norm.running_mean : -norm.running_mean) * scale;
  if (norm.bias.defined()) bias = bias + norm.bias;
  Shape per_output{channels};
  while (per_output.size() < weight.shape().size()) per_output.push_back(1);
  // A transposed weight is [in, out / groups, ...].
  Tensor scaled = deconv != nullptr
                      ? (weight.unflatten(0, {groups, -1}) * scale.view({groups, 1, -1, 1, 1})).reshape(weight.shape())
                      : weight * scale.view(per_output);
  scaled = scaled.to(weight.dtype());
  bias = bias.to(weight.dtype());
  if (weight.dtype() == DType::f16 && scaled.has_data() && (any(isinf(scaled)) | any(isinf(bias))).item<bool>())
    return false;
  const bool is_trainable = weight.requires_grad();
  layer.weight = scaled.detach().requires_grad_(is_trainable);
  layer.bias = bias.detach().requires_grad_(is_trainable);
  layer.mark_changed();
  return true;
}

template <class Layer>
Layer folded(Layer layer, const nn::BatchNorm& norm) {
  check(try_to_fold(layer, norm), "fuse: the folded weights overflow f16; fuse the model in f32");
  return layer;
}

}  // namespace

nn::Conv2d fuse_conv_and_bn(nn::Conv2d conv, const nn::BatchNorm& norm) { return folded(std::move(conv), norm); }
nn::Conv1d fuse_conv_and_bn(nn::Conv1d conv, const nn::BatchNorm& norm) { return folded(std::move(conv), norm); }
nn::Linear fuse_linear_and_bn(nn::Linear linear, const nn::BatchNorm& norm) { return folded(std::move(linear), norm); }

nn::ConvTranspose2d fuse_deconv_and_bn(nn::ConvTranspose2d deconv, const nn::BatchNorm& norm) {
  return folded(std::move(deconv), norm);
}

std::shared_ptr<nn::Module> fuse(const nn::Module& model, const ExampleInputs& inputs) {
  const std::vector<FusionPair> pairs = find_fusion_pairs(model, inputs);
  // What is folded needs no copy, so the copy starts out on the original's memory.
  std::vector<TensorWeakRef> borrowed;
  std::shared_ptr<nn::Module> copy = model.clone([&](const Tensor& tensor) {
    Tensor shared = tensor.detach().requires_grad_(tensor.requires_grad());
    borrowed.emplace_back(shared);
    return shared;
  });
  const auto modules = copy->eval().modules();
  // Modes see only their own thread's ops, and a GPU's ops belong on this thread's stream.
  const bool is_shared_out =
      !Mode::any_active() && std::all_of(pairs.begin(), pairs.end(), [&](const FusionPair& pair) {
        return static_cast<nn::WeightedLayer&>(*modules[pair.layer]).weight.device().is_cpu();
      });
  parallel_for(is_shared_out ? get_num_threads() : 1, std::ssize(pairs), [&](std::int64_t i, int /*worker*/) {
    const FusionPair& pair = pairs[i];
    auto& norm = static_cast<nn::BatchNorm&>(*modules[pair.norm]);
    if (try_to_fold(static_cast<nn::WeightedLayer&>(*modules[pair.layer]), norm)) norm.mark_folded();
  });
  copy->apply([](nn::Module& module) { module.drop_training_parts(); });
  for (const TensorWeakRef& reference : borrowed) {
    if (const Tensor kept = reference(); kept.defined()) kept.set_data(kept.detach().clone());
  }
  return copy;
}

bool is_fused(const nn::Module& model, const ExampleInputs& inputs) { return find_fusion_pairs(model, inputs).empty(); }

}  // namespace wick
