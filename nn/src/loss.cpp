#include <wick/internal/check.h>
#include <wick/internal/indexing.h>
#include <wick/internal/loss_terms.h>
#include <wick/internal/precision.h>
#include <wick/nn/loss.h>
#include <wick/ops.h>

namespace wick {
namespace {

/// Converts to the dtype of a loss on `input`.
Tensor like(const Tensor& loss, const Tensor& input) { return loss.to(full_precision_dtype(input)); }

Tensor reduced(const Tensor& losses, LossReduction reduction) {
  if (reduction == LossReduction::none) return losses;
  if (reduction == LossReduction::mean) return mean(losses);
  return reduction == LossReduction::batchmean && losses.dim() > 0 ? sum(losses) / losses.size(0) : sum(losses);
}

void check_floating(std::string_view op, const Tensor& input) {
  check(is_floating_point(input.dtype()), "{}: the input must be floating, not {}; convert it with to()", op,
        input.dtype());
}

/// `loss(input, target)`, element by element, reduced.
template <class Function>
Tensor elementwise(std::string_view op, const Tensor& input, const Tensor& target, LossReduction reduction,
                   const Function& loss) {
  check_floating(op, input);
  check(input.shape() == target.shape() || target.dim() == 0,
        "{}: the input has shape {} but the target {}; give them one shape with view(), squeeze() or expand()", op,
        input.shape(), target.shape());
  const Tensor x = widened(input);
  return like(reduced(loss(x, target.to(x.dtype())), reduction), input);
}

/// The classes' weights, shaped to broadcast against `scores`.
Tensor class_weights(std::string_view op, const Tensor& scores, const ClassLossOptions& options) {
  check(options.label_smoothing >= 0 && options.label_smoothing <= 1, "{}: label_smoothing must be from 0 to 1, not {}",
        op, options.label_smoothing);
  if (!options.weight.defined()) return {};
  check(options.weight.shape() == Shape{scores.size(1)}, "{}: the weight has shape {}, but there are {} classes", op,
        options.weight.shape(), scores.size(1));
  Shape shape = Shape::filled(scores.shape().size(), 1);
  shape[1] = scores.size(1);
  return options.weight.to(scores.dtype()).view(shape);
}

Tensor weighted(const Tensor& x, const Tensor& weights) { return weights.defined() ? x * weights : x; }

Tensor loss_of_labels(std::string_view op, const Tensor& scores, const Tensor& labels,
                      const ClassLossOptions& options) {
  Shape expected = scores.shape();
  expected.erase(1);
  check(labels.shape() == expected, "{}: an input of shape {} needs labels of shape {}, not {}", op, scores.shape(),
        expected, labels.shape());
  const Tensor weights = class_weights(op, scores, options);
  const Tensor counts = labels != options.ignore_index;
  const Tensor index = where(counts, labels, 0).unsqueeze(1);
  const auto picked = [&](const Tensor& x) {
    return gather(x.expand(scores.shape()), index, {.dim = 1, .caller = op, .noun = "label"}).squeeze(1);
  };

  const Tensor label_weights = weights.defined() ? picked(weights) : Tensor();
  Tensor likelihood = weighted(picked(scores), label_weights);
  if (options.label_smoothing > 0)
    likelihood = lerp(likelihood, mean(weighted(scores, weights), 1), options.label_smoothing);
  const Tensor losses = where(counts, -likelihood, 0);
  return options.reduction == LossReduction::mean ? sum(losses) / sum(weighted(counts, label_weights))
                                                  : reduced(losses, options.reduction);
}

Tensor loss_of_probabilities(std::string_view op, const Tensor& scores, const Tensor& target,
                             const ClassLossOptions& options) {
  check(target.shape() == scores.shape(),
        "{}: a {} target holds probabilities and needs the input's shape {}, not {}; convert labels to i64 with to()",
        op, target.dtype(), scores.shape(), target.shape());
  const Tensor smoothed =
      lerp(target.to(scores.dtype()), 1 / static_cast<double>(scores.size(1)), options.label_smoothing);
  return reduced(-sum(weighted(scores * smoothed, class_weights(op, scores, options)), 1), options.reduction);
}

Tensor class_loss(std::string_view op, const Tensor& input, const Tensor& target, const ClassLossOptions& options,
                  bool of_logits) {
  check_floating(op, input);
  check(input.dim() > 0, "{}: the input is a scalar, but needs a dimension of classes", op);
  if (input.dim() == 1) return class_loss(op, input.unsqueeze(0), target.unsqueeze(0), options, of_logits).squeeze();
  check(target.dtype() != DType::boolean, "{}: the target holds bool; convert it to i64 with to()", op);
  const Tensor scores = of_logits ? log_softmax(widened(input), 1) : widened(input);
  const bool is_soft = of_logits && is_floating_point(target.dtype());
  return like((is_soft ? loss_of_probabilities : loss_of_labels)(op, scores, target, options), input);
}

}  // namespace

Tensor cross_entropy(const Tensor& input, const Tensor& target, const ClassLossOptions& options) {
  return class_loss("cross_entropy", input, target, options, true);
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const ClassLossOptions& options) {
  return class_loss("nll_loss", input, target, options, false);
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const BinaryLossOptions& options) {
  return elementwise(
      "binary_cross_entropy_with_logits", input, target, options.reduction, [&](const Tensor& x, const Tensor& t) {
        return weighted(logit_loss(x, t, options.pos_weight.defined() ? Operand(options.pos_weight) : Operand(1)),
                        options.weight);
      });
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BinaryLossOptions& options) {
  return elementwise("binary_cross_entropy", input, target, options.reduction, [&](const Tensor& p, const Tensor& t) {
    check(!p.has_data() || !any((p < 0) | (p > 1)).item<bool>(),
          "binary_cross_entropy: the input must be from 0 to 1; for logits, use binary_cross_entropy_with_logits");
    // The logarithm must not see a zero, whose infinite slope would turn the gradient into NaN.
    const auto surprise = [](const Tensor& q) { return where(q == 0, 100, clamp(-log(where(q == 0, 1, q)), {}, 100)); };
    return weighted(addcmul((1 - t) * surprise(1 - p), weighted(t, options.pos_weight), surprise(p)), options.weight);
  });
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return elementwise("mse_loss", input, target, options.reduction, squared_error);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  return elementwise("l1_loss", input, target, options.reduction,
                     [](const Tensor& x, const Tensor& t) { return abs(x - t); });
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1Options& options) {
  const double beta = options.beta;
  check(beta >= 0, "smooth_l1_loss: beta must not be negative, but is {}", beta);
  return elementwise("smooth_l1_loss", input, target, options.reduction,
                     [&](const Tensor& x, const Tensor& t) { return beta == 0 ? abs(x - t) : smooth_l1(x, t, beta); });
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options) {
  return elementwise("kl_div", input, target, options.reduction, [&](const Tensor& x, const Tensor& t) {
    if (options.log_target) return exp(t) * (t - x);
    const Tensor is_impossible = t == 0;
    return where(is_impossible, 0, t * (log(where(is_impossible, 1, t)) - x));
  });
}

}  // namespace wick
