#pragma once

#include <wick/nn/module.h>
#include <wick/ops/window.h>

#include <variant>

namespace wick {

/// What a utility runs a model on. Whatever is left open comes from the model: its input specs, or else its first
/// convolution, and the device and dtype of its parameters.
class WICK_API ExampleInputs {
 public:
  /// The model's own `input_specs`.
  ExampleInputs() = default;

  /// One image of this size.
  ExampleInputs(std::int64_t imgsz) : given_(Size2(imgsz)) {}
  ExampleInputs(Size2 imgsz) : given_(imgsz) {}

  /// One input of this shape.
  ExampleInputs(std::initializer_list<std::int64_t> shape) : given_(Shape(shape)) {}
  ExampleInputs(const Shape& shape) : given_(shape) {}

  ExampleInputs(const Tensor& input) : given_(TensorTree(input)) {}
  ExampleInputs(const std::vector<Tensor>& inputs) : given_(TensorTree(inputs)) {}
  ExampleInputs(const TensorTree& inputs) : given_(inputs) {}

  /// Inputs without data.
  TensorTree placeholders(const nn::Module& model) const;

  /// Copies of the given tensors, or else noise that leaves the random stream alone, and zeros for integers.
  TensorTree tensors(const nn::Module& model) const;

 private:
  TensorTree described(const nn::Module& model) const;

  std::variant<std::monostate, Size2, Shape, TensorTree> given_;
};

}  // namespace wick
