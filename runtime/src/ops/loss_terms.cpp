#include <wick/internal/loss_terms.h>
#include <wick/ops/activation.h>

#include "pointwise.h"

namespace wick {
namespace {

// The parts of the backward ops serve for second derivatives.
constinit const Op kSquaredErrorBackward{
    .name = "squared_error_backward",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs {
      return {call.inputs[0] * (call.inputs[1] - call.inputs[2]) * 2};
    },
    .pointwise = true,
};

constinit const Op kSquaredError{
    .name = "squared_error",
    .infer = infer_real,
    .gradient =
        [](Backward& b) {
          for (std::size_t i = 0; i < 2; ++i) {
            if (b.needs(i)) b.set(i, call_op(kSquaredErrorBackward, {b.grad(), b.input(i), b.input(1 - i)}));
          }
        },
    .keeps = {.inputs = {0, 1}},
    .pointwise = true,
};

constinit const Op kSmoothL1Backward{
    .name = "smooth_l1_backward",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs {
      return {call.inputs[0] * clamp((call.inputs[1] - call.inputs[2]) / call.inputs[3], -1, 1)};
    },
    .pointwise = true,
};

constinit const Op kSmoothL1{
    .name = "smooth_l1",
    .infer = infer_real,
    .gradient =
        [](Backward& b) {
          for (std::size_t i = 0; i < 2; ++i) {
            if (b.needs(i)) b.set(i, call_op(kSmoothL1Backward, {b.grad(), b.input(i), b.input(1 - i), b.input(2)}));
          }
        },
    .keeps = {.inputs = {0, 1, 2}},
    .pointwise = true,
};

constinit const Op kLogitLossBackward{
    .name = "logit_loss_backward",
    .infer = infer_real,
    .decompose = [](const OpCall& call) -> OpOutputs {
      const Tensor& x = call.inputs[1];
      const Tensor& target = call.inputs[2];
      return {call.inputs[0] * ((1 - target) * sigmoid(x) - call.inputs[3] * target * sigmoid(-x))};
    },
    .pointwise = true,
};

constinit const Op kLogitLoss{
    .name = "logit_loss",
    .infer = infer_real,
    .gradient =
        [](Backward& b) {
          const Tensor x = b.input(0);
          if (b.needs(0)) b.set(0, call_op(kLogitLossBackward, {b.grad(), x, b.input(1), b.input(2)}));
          if (!b.needs(1) && !b.needs(2)) return;
          const Tensor surprise = softplus(-x);
          if (b.needs(1)) b.set(1, b.grad() * (surprise * (b.input(2) - 1) - x));
          if (b.needs(2)) b.set(2, b.grad() * b.input(1) * surprise);
        },
    .keeps = {.inputs = {0, 1, 2}},
    .pointwise = true,
};

}  // namespace

Tensor squared_error(const Tensor& x, const Tensor& target) { return call_op(kSquaredError, {x, target}); }

Tensor smooth_l1(const Tensor& x, const Tensor& target, double beta) { return apply(kSmoothL1, {x, target, beta}); }

Tensor logit_loss(const Tensor& x, const Tensor& target, const Operand& pos_weight) {
  return apply(kLogitLoss, {x, target, pos_weight});
}

}  // namespace wick
