#pragma once

#include <wick/nn/module.h>

#include <cstdint>

namespace wick {

/// The elements of all parameters; tied ones count once.
WICK_API std::int64_t get_num_params(const nn::Module& model);

/// The elements of the trainable parameters.
WICK_API std::int64_t get_num_gradients(const nn::Module& model);

/// The modules that have no children.
WICK_API std::int64_t get_num_layers(nn::Module& model);

/// GFLOPs of one forward pass, at two per multiply-add. It works on shapes alone, and leaves the model as it was.
WICK_API double get_flops(nn::Module& model, const TensorTree& example_inputs);

/// For one input of this shape, with the device and dtype of the model's parameters.
WICK_API double get_flops(nn::Module& model, const Shape& input_shape);

}  // namespace wick
