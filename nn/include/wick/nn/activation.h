#pragma once

#include <wick/nn/module.h>
#include <wick/ops/activation.h>
#include <wick/ops/factories.h>

namespace wick::nn {

/// An activation without settings.
template <class Derived, Tensor (*Function)(const Tensor&)>
struct Activation : ModuleBase<Derived> {
  static Tensor forward(const Tensor& x) { return Function(x); }
};

struct WICK_API Hardsigmoid : Activation<Hardsigmoid, hardsigmoid> {};
struct WICK_API Mish : Activation<Mish, mish> {};
struct WICK_API Sigmoid : Activation<Sigmoid, sigmoid> {};
struct WICK_API Tanh : Activation<Tanh, wick::tanh> {};
struct WICK_API Softplus : Activation<Softplus, softplus> {};

/// An activation that can overwrite its input.
struct WICK_API InPlaceCapable : Module {
  bool inplace = false;
};

template <class Derived, Tensor (*Function)(const Tensor&), const Tensor& (*InPlace)(const Tensor&)>
struct InPlaceActivation : ModuleBase<Derived, InPlaceCapable> {
  InPlaceActivation() = default;
  explicit InPlaceActivation(bool overwrites) { this->inplace = overwrites; }
  Tensor forward(const Tensor& x) const { return this->inplace ? InPlace(x) : Function(x); }
};

// clang-format off
struct WICK_API ReLU : InPlaceActivation<ReLU, relu, relu_> { using InPlaceActivation::InPlaceActivation; };
struct WICK_API ReLU6 : InPlaceActivation<ReLU6, relu6, relu6_> { using InPlaceActivation::InPlaceActivation; };
struct WICK_API SiLU : InPlaceActivation<SiLU, silu, silu_> { using InPlaceActivation::InPlaceActivation; };
struct WICK_API Hardswish : InPlaceActivation<Hardswish, hardswish, hardswish_> {
  using InPlaceActivation::InPlaceActivation;
};
// clang-format on

struct WICK_API LeakyReLU : ModuleBase<LeakyReLU, InPlaceCapable> {
  explicit LeakyReLU(double negative_slope = 0.01, bool overwrites = false) : negative_slope(negative_slope) {
    inplace = overwrites;
  }
  Tensor forward(const Tensor& x) const {
    return inplace ? leaky_relu_(x, negative_slope) : leaky_relu(x, negative_slope);
  }

  double negative_slope;
};

struct WICK_API ELU : ModuleBase<ELU> {
  explicit ELU(double alpha = 1) : alpha(alpha) {}
  Tensor forward(const Tensor& x) const { return elu(x, alpha); }

  double alpha;
};

struct WICK_API PReLU : ModuleBase<PReLU> {
  explicit PReLU(std::int64_t num_parameters = 1, double init = 0.25)
      : weight(make_parameter(full({num_parameters}, init))) {}
  Tensor forward(const Tensor& x) const { return prelu(x, weight); }
  void members(Members& members) override { members.parameter("weight", weight); }

  Tensor weight;
};

struct WICK_API GELU : ModuleBase<GELU> {
  GELU() = default;
  explicit GELU(GeluApproximation approximate) : approximate(approximate) {}
  Tensor forward(const Tensor& x) const { return gelu(x, approximate); }

  GeluApproximation approximate = GeluApproximation::none;
};

struct WICK_API Softmax : ModuleBase<Softmax> {
  explicit Softmax(std::int64_t dim) : dim(dim) {}
  Tensor forward(const Tensor& x) const { return softmax(x, dim); }

  std::int64_t dim;
};

struct WICK_API LogSoftmax : ModuleBase<LogSoftmax> {
  explicit LogSoftmax(std::int64_t dim) : dim(dim) {}
  Tensor forward(const Tensor& x) const { return log_softmax(x, dim); }

  std::int64_t dim;
};

}  // namespace wick::nn
