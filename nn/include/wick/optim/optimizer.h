#pragma once

#include <wick/named_tensors.h>

#include <unordered_map>
#include <vector>

namespace wick::optim {

/// What schedules, scalers and checkpoints need of an optimizer; derive from it to write your own.
class WICK_API Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Updates each parameter that has a gradient.
  virtual void step() = 0;

  /// Drops the gradients, or fills them with zeros.
  void zero_grad(bool set_to_none = true) const;

  virtual std::vector<Tensor> parameters() const = 0;
  virtual std::size_t group_count() const = 0;

  /// The learning rate of one group of parameters.
  virtual double& lr(std::size_t group) = 0;

  /// Each group's options and each parameter's state, by position. The tensors are the state itself, not copies.
  virtual NamedTensors state_dict() const = 0;

  /// Copies a state in. If it does not fit, that is an error and nothing changes.
  virtual void load_state_dict(const NamedTensors& state) = 0;
};

struct WICK_API SgdOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// With `Decoupled`, the decay shrinks the weights instead of joining the gradient.
template <bool Decoupled>
struct WICK_API BasicAdamOptions {
  struct Betas {
    double first = 0.9;
    double second = 0.999;
  };

  double lr = 1e-3;
  Betas betas{};
  double eps = 1e-8;
  double weight_decay = Decoupled ? 1e-2 : 0;
  bool amsgrad = false;
};

using AdamOptions = BasicAdamOptions<false>;
using AdamWOptions = BasicAdamOptions<true>;

struct WICK_API RmspropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
};

/// Updates a parameter and its state in one pass. The state is f32 even for a 16-bit parameter.
template <class OptionsType>
class WICK_API FusedOptimizer final : public Optimizer {
 public:
  using Options = OptionsType;

  struct ParamGroup {
    std::vector<Tensor> params;
    Options options;
  };

  explicit FusedOptimizer(std::vector<Tensor> parameters, const Options& options = {});

  /// Each parameter is a leaf, and may stand in one group only.
  void add_param_group(std::vector<Tensor> parameters, const Options& options);

  void step() override;
  std::vector<Tensor> parameters() const override;
  std::size_t group_count() const override { return param_groups.size(); }
  double& lr(std::size_t group) override { return param_groups.at(group).options.lr; }
  NamedTensors state_dict() const override;
  void load_state_dict(const NamedTensors& state) override;

  /// The options may be changed between steps.
  std::vector<ParamGroup> param_groups;

 private:
  struct State {
    std::int64_t steps = 0;
    NamedTensors tensors;
  };

  std::unordered_map<const void*, State> states_;
};

using SGD = FusedOptimizer<SgdOptions>;
using Adam = FusedOptimizer<AdamOptions>;
using AdamW = FusedOptimizer<AdamWOptions>;
using RMSprop = FusedOptimizer<RmspropOptions>;

extern template class FusedOptimizer<SgdOptions>;
extern template class FusedOptimizer<AdamOptions>;
extern template class FusedOptimizer<AdamWOptions>;
extern template class FusedOptimizer<RmspropOptions>;

}  // namespace wick::optim
