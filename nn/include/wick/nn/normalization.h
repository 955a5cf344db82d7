#pragma once

#include <wick/nn/layers.h>

namespace wick::distributed {
class ProcessGroup;
}  // namespace wick::distributed

namespace wick::nn {

struct BatchNormOptions {
  double eps = 1e-5;

  /// Without one, the running statistics are the plain average over all batches.
  std::optional<double> momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
};

/// What the batch norms of each rank share.
class WICK_API BatchNorm : public WeightedLayer {
 public:
  explicit BatchNorm(std::int64_t num_features, const BatchNormOptions& options = {});

  void members(Members& members) override;
  std::string type_name() const override;
  std::string extra_repr() const override;

  /// Makes this an identity without tensors, once the layer before it does its work.
  void mark_folded();
  bool is_folded() const { return is_folded_; }
  std::int64_t num_features() const { return num_features_; }

  /// Call `mark_changed` after changing them.
  BatchNormOptions options;

  /// The ranks whose samples count in training, if not this one's alone; see `convert_sync_batchnorm`.
  std::shared_ptr<distributed::ProcessGroup> process_group;

  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;

 protected:
  /// `expected` describes the input if it does not have the right rank, and is otherwise null.
  Tensor apply_to(const Tensor& x, const char* expected) const;

 private:
  std::int64_t num_features_;
  bool is_folded_ = false;
};

class WICK_API BatchNorm1d : public ModuleBase<BatchNorm1d, BatchNorm> {
 public:
  using ModuleBase::ModuleBase;
  Tensor forward(const Tensor& x) const {
    return apply_to(x, x.dim() == 2 || x.dim() == 3 ? nullptr : "[N, C] or [N, C, L]");
  }
};

class WICK_API BatchNorm2d : public ModuleBase<BatchNorm2d, BatchNorm> {
 public:
  using ModuleBase::ModuleBase;
  Tensor forward(const Tensor& x) const { return apply_to(x, x.dim() == 4 ? nullptr : "[N, C, H, W]"); }
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};

class WICK_API GroupNorm : public ModuleBase<GroupNorm, WeightedLayer> {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options = {});

  Tensor forward(const Tensor& x) const { return group_norm(x, groups_, weight, bias, eps_); }
  std::int64_t num_groups() const { return groups_; }
  std::int64_t num_channels() const { return channels_; }
  double eps() const { return eps_; }
  std::string extra_repr() const override;

 private:
  std::int64_t groups_;
  std::int64_t channels_;
  double eps_;
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
};

class WICK_API LayerNorm : public ModuleBase<LayerNorm, WeightedLayer> {
 public:
  explicit LayerNorm(const Dims& normalized_shape, const LayerNormOptions& options = {});

  Tensor forward(const Tensor& x) const { return layer_norm(x, shape_, weight, bias, eps_); }
  const Shape& normalized_shape() const { return shape_; }
  double eps() const { return eps_; }
  std::string extra_repr() const override;

 private:
  Shape shape_;
  double eps_;
};

struct RMSNormOptions {
  std::optional<double> eps{};
  bool elementwise_affine = true;
};

class WICK_API RMSNorm : public ModuleBase<RMSNorm, WeightedLayer> {
 public:
  explicit RMSNorm(const Dims& normalized_shape, const RMSNormOptions& options = {});

  Tensor forward(const Tensor& x) const { return rms_norm(x, shape_, weight, eps_); }
  std::string extra_repr() const override { return wick::to_string(shape_); }

 private:
  Shape shape_;
  std::optional<double> eps_;
};

}  // namespace wick::nn
