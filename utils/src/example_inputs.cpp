#include <wick/example_inputs.h>
#include <wick/internal/check.h>
#include <wick/nn/convolution.h>
#include <wick/nn/wrapper.h>

#include "model_options.h"

namespace wick {
namespace {

std::int64_t image_channels(const nn::Module& model, const std::vector<nn::InputSpec>& specs) {
  if (!specs.empty() && specs[0].shape.size() == 4) return specs[0].shape[1];
  for (nn::Module* const module : const_cast<nn::Module&>(model).modules()) {
    if (const auto* conv = dynamic_cast<const nn::Conv2d*>(module))
      return conv->weight.size(1) * conv->options().groups;
    if (const auto* deconv = dynamic_cast<const nn::ConvTranspose2d*>(module)) return deconv->weight.size(0);
  }
  fail("{} does not seem to take images; give the input's whole shape, or example inputs", model.type_name());
}

/// The sizes that an input has in common with the first change with it, as a mask's do with its tokens.
void follow(nn::InputSpec& input, const Shape& usual, const Shape& given) {
  for (std::size_t d = 0; d < std::min({input.shape.size(), usual.size(), given.size()}); ++d) {
    if (input.shape[d] == usual[d] && !input.is_fixed(static_cast<std::int64_t>(d))) input.shape[d] = given[d];
  }
}

template <class Function>
TensorTree with_each(const TensorTree& tree, const Function& function) {
  std::vector<Tensor> leaves = tree.leaves();
  for (Tensor& leaf : leaves) {
    if (leaf.defined()) leaf = function(leaf);
  }
  return tree.with_leaves(leaves);
}

}  // namespace

TensorTree ExampleInputs::described(const nn::Module& model) const {
  if (const auto* const tree = std::get_if<TensorTree>(&given_)) return *tree;
  std::vector<nn::InputSpec> specs = model.input_specs.empty() ? unwrap_model(model).input_specs : model.input_specs;
  if (const auto* const size = std::get_if<Size2>(&given_)) {
    const Shape shape{1, image_channels(model, specs), size->h, size->w};
    specs.resize(std::max<std::size_t>(specs.size(), 1));
    specs[0].shape = shape;
  } else if (const auto* const shape = std::get_if<Shape>(&given_)) {
    specs.resize(std::max<std::size_t>(specs.size(), 1));
    for (std::size_t i = 1; i < specs.size(); ++i) follow(specs[i], specs[0].shape, *shape);
    specs[0].shape = *shape;
  }
  check(!specs.empty(), "{} has no input_specs; give an image size, an input's shape, or example inputs",
        model.type_name());
  const TensorOptions options = input_options(model);
  std::vector<Tensor> inputs;
  for (const nn::InputSpec& spec : specs) {
    const DType dtype = is_floating_point(spec.dtype) ? options.dtype.value_or(spec.dtype) : spec.dtype;
    inputs.push_back(Tensor::placeholder(TensorSpec::contiguous(spec.shape, dtype, options.device)));
  }
  return inputs.size() == 1 ? TensorTree(inputs[0]) : TensorTree(inputs);
}

TensorTree ExampleInputs::placeholders(const nn::Module& model) const {
  return with_each(described(model), [](const Tensor& input) { return Tensor::placeholder(input.spec()); });
}

TensorTree ExampleInputs::tensors(const nn::Module& model) const {
  Generator generator;
  return with_each(described(model), [&](const Tensor& input) -> Tensor {
    if (input.has_data()) return input.detach().clone();
    const Tensor made(input.spec().packed());
    return is_floating_point(made.dtype()) ? uniform_(made, 0, 1, generator) : made.zero_();
  });
}

}  // namespace wick
