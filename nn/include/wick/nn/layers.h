#pragma once

#include <wick/nn/module.h>
#include <wick/ops.h>

// Constructors' arguments, defaults, initial weights and keys are PyTorch's.
namespace wick::nn {

struct LinearOptions {
  bool bias = true;
};

class WICK_API Linear : public ModuleBase<Linear> {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});

  Tensor forward(const Tensor& x) const { return linear(x, weight, bias); }
  void members(Members& members) override;
  std::string extra_repr() const override;

  Tensor weight;
  Tensor bias;
};

struct Conv2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

class WICK_API Conv2d : public ModuleBase<Conv2d> {
 public:
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2 kernel_size, const Conv2dOptions& options = {});

  Tensor forward(const Tensor& x) const { return conv2d(x, weight, bias, options_); }
  void members(Members& members) override;
  std::string extra_repr() const override;
  const wick::Conv2dOptions& options() const { return options_; }

  Tensor weight;
  Tensor bias;

 private:
  wick::Conv2dOptions options_;
};

struct BatchNorm2dOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
};

class WICK_API BatchNorm2d : public ModuleBase<BatchNorm2d> {
 public:
  explicit BatchNorm2d(std::int64_t num_features, const BatchNorm2dOptions& options = {});

  Tensor forward(const Tensor& x) const;
  void members(Members& members) override;
  std::string extra_repr() const override;
  const BatchNorm2dOptions& options() const { return options_; }

  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;

 private:
  std::int64_t num_features_;
  BatchNorm2dOptions options_;
};

class WICK_API MaxPool2d : public ModuleBase<MaxPool2d> {
 public:
  explicit MaxPool2d(Size2 kernel_size, const MaxPool2dOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}

  Tensor forward(const Tensor& x) const { return max_pool2d(x, kernel_size_, options_); }
  std::string extra_repr() const override;

 private:
  Size2 kernel_size_;
  MaxPool2dOptions options_;
};

class WICK_API AvgPool2d : public ModuleBase<AvgPool2d> {
 public:
  explicit AvgPool2d(Size2 kernel_size, const AvgPool2dOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}

  Tensor forward(const Tensor& x) const { return avg_pool2d(x, kernel_size_, options_); }
  std::string extra_repr() const override;

 private:
  Size2 kernel_size_;
  AvgPool2dOptions options_;
};

class WICK_API AdaptiveAvgPool2d : public ModuleBase<AdaptiveAvgPool2d> {
 public:
  explicit AdaptiveAvgPool2d(Size2 output_size) : output_size_(output_size) {}

  Tensor forward(const Tensor& x) const { return adaptive_avg_pool2d(x, output_size_); }
  std::string extra_repr() const override { return "output_size=" + wick::to_string(output_size_); }

 private:
  Size2 output_size_;
};

class WICK_API Flatten : public ModuleBase<Flatten> {
 public:
  explicit Flatten(std::int64_t start_dim = 1, std::int64_t end_dim = -1) : start_dim_(start_dim), end_dim_(end_dim) {}

  Tensor forward(const Tensor& x) const { return x.flatten(start_dim_, end_dim_); }

 private:
  std::int64_t start_dim_;
  std::int64_t end_dim_;
};

class WICK_API ReLU : public ModuleBase<ReLU> {
 public:
  static Tensor forward(const Tensor& x) { return relu(x); }
};

class WICK_API SiLU : public ModuleBase<SiLU> {
 public:
  static Tensor forward(const Tensor& x) { return silu(x); }
};

class WICK_API Identity : public ModuleBase<Identity> {
 public:
  static TensorTree forward(const TensorTree& x) { return x; }
};

}  // namespace wick::nn
