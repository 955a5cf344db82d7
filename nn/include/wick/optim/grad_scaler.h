#pragma once

#include <wick/optim/optimizer.h>

#include <map>

namespace wick {

struct GradScalerOptions {
  double init_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  std::int64_t growth_interval = 2000;

  /// If false, the scaler passes everything through, so one loop serves each precision.
  bool enabled = true;
};

/// Keeps small f16 gradients from vanishing by scaling the loss up, and skips the steps in which that overflows.
class WICK_API GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  Tensor scale(const Tensor& loss) const;

  /// Brings the gradients back to their true size, as for clipping. Once between updates, after the last backward pass.
  void unscale_(const optim::Optimizer& optimizer);

  /// Unscales unless that has been done, and steps if all gradients are finite. Returns whether it stepped.
  bool step(optim::Optimizer& optimizer);

  /// Ends an iteration: lowers the scale after an overflow, and raises it after `growth_interval` without one.
  void update();

  double get_scale() const { return options_.enabled ? scale_ : 1; }

  NamedTensors state_dict() const;
  void load_state_dict(const NamedTensors& state);

 private:
  struct Progress {
    bool overflowed = false;
    bool stepped = false;
  };

  GradScalerOptions options_;
  double scale_;
  std::int64_t good_steps_ = 0;

  /// The optimizers that have been unscaled in this iteration.
  std::map<const optim::Optimizer*, Progress> unscaled_;
};

}  // namespace wick
