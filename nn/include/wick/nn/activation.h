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

struct WICK_API ReLU6 : Activation<ReLU6, relu6> {};
struct WICK_API SiLU : Activation<SiLU, silu> {};
struct WICK_API Hardswish : Activation<Hardswish, hardswish> {};
struct WICK_API Hardsigmoid : Activation<Hardsigmoid, hardsigmoid> {};
struct WICK_API Mish : Activation<Mish, mish> {};
struct WICK_API Sigmoid : Activation<Sigmoid, sigmoid> {};
struct WICK_API Tanh : Activation<Tanh, wick::tanh> {};
struct WICK_API Softplus : Activation<Softplus, softplus> {};

struct WICK_API ReLU : ModuleBase<ReLU> {
  ReLU() = default;
  explicit ReLU(bool inplace) : inplace(inplace) {}
  Tensor forward(const Tensor& x) const { return inplace ? relu_(x) : relu(x); }

  bool inplace = false;
};

struct WICK_API LeakyReLU : ModuleBase<LeakyReLU> {
  explicit LeakyReLU(double negative_slope = 0.01) : negative_slope(negative_slope) {}
  Tensor forward(const Tensor& x) const { return leaky_relu(x, negative_slope); }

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
