#pragma once

#include <wick/nn/module.h>

namespace wick {

/// How a loss's elements become its result. `batchmean` divides their sum by the size of dimension 0.
enum class LossReduction { none, mean, sum, batchmean };

struct LossOptions {
  LossReduction reduction = LossReduction::mean;
};

struct ClassLossOptions {
  Tensor weight{};  ///< one for each class
  std::int64_t ignore_index = -100;
  LossReduction reduction = LossReduction::mean;
  double label_smoothing = 0;
};

struct BinaryLossOptions {
  Tensor weight{};
  LossReduction reduction = LossReduction::mean;
  Tensor pos_weight{};
};

struct SmoothL1Options {
  LossReduction reduction = LossReduction::mean;
  double beta = 1;
};

struct KlDivOptions {
  LossReduction reduction = LossReduction::mean;
  bool log_target = false;
};

// Losses are computed in f32 or wider. An input and a target that would only broadcast, such as [N, 1] and [N], are
// refused: that is almost always a mistake.

/// For logits of [N, C, ...] or [C], and either labels without the class dimension or probabilities with it.
WICK_API Tensor cross_entropy(const Tensor& input, const Tensor& target, const ClassLossOptions& options = {});

/// `cross_entropy` for log-probabilities and labels.
WICK_API Tensor nll_loss(const Tensor& input, const Tensor& target, const ClassLossOptions& options = {});

WICK_API Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                                 const BinaryLossOptions& options = {});

/// For probabilities. Each logarithm is held above -100.
WICK_API Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BinaryLossOptions& options = {});

WICK_API Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});
WICK_API Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});
WICK_API Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1Options& options = {});

/// For log-probabilities as the input.
WICK_API Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options = {});

namespace nn {

/// A loss function with its options: `criterion(input, target)`.
template <class Derived, class Options, Tensor (*Function)(const Tensor&, const Tensor&, const Options&)>
struct Loss : ModuleBase<Derived> {
  Loss() = default;
  explicit Loss(Options options) : options(std::move(options)) {}

  Tensor forward(const Tensor& input, const Tensor& target) const { return Function(input, target, options); }

  void members(Members& members) override {
    if constexpr (requires { options.weight; }) members.buffer("weight", options.weight);
    if constexpr (requires { options.pos_weight; }) members.buffer("pos_weight", options.pos_weight);
  }

  Options options;
};

// clang-format off
struct WICK_API CrossEntropyLoss : Loss<CrossEntropyLoss, ClassLossOptions, cross_entropy> { using Loss::Loss; };
struct WICK_API NLLLoss : Loss<NLLLoss, ClassLossOptions, nll_loss> { using Loss::Loss; };
struct WICK_API BCELoss : Loss<BCELoss, BinaryLossOptions, binary_cross_entropy> { using Loss::Loss; };
struct WICK_API BCEWithLogitsLoss : Loss<BCEWithLogitsLoss, BinaryLossOptions, binary_cross_entropy_with_logits> {
  using Loss::Loss;
};
struct WICK_API MSELoss : Loss<MSELoss, LossOptions, mse_loss> { using Loss::Loss; };
struct WICK_API L1Loss : Loss<L1Loss, LossOptions, l1_loss> { using Loss::Loss; };
struct WICK_API SmoothL1Loss : Loss<SmoothL1Loss, SmoothL1Options, smooth_l1_loss> { using Loss::Loss; };
struct WICK_API KLDivLoss : Loss<KLDivLoss, KlDivOptions, kl_div> { using Loss::Loss; };
// clang-format on

}  // namespace nn
}  // namespace wick
