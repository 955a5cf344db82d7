#pragma once

#include <wick/nn/containers.h>
#include <wick/plan.h>

#include <optional>

namespace wick {

/// A module, a pointer to one, or a function from a tensor to a tensor or a tree. What a function captures is not
/// copied, so its passes change that as any others would.
struct WICK_API ProfiledOp {
  template <std::convertible_to<nn::Child> Module>
  ProfiledOp(Module module) : module(nn::Child(std::move(module)).pointer) {}

  template <std::invocable<const Tensor&> Function>
  requires(!std::convertible_to<Function, nn::Child>) ProfiledOp(Function function)
      : module(wrap([function](const TensorTree& x) -> TensorTree { return function(x.tensor()); })) {}

  std::shared_ptr<nn::Module> module;

 private:
  static std::shared_ptr<nn::Module> wrap(TensorFunction function);
};

struct ProfileOpsOptions {
  /// Timed runs, after a warm-up.
  int n = 10;

  /// By default, each input's own.
  std::optional<Device> device{};

  /// Adds to the memory a detection loss's table of each image's objects by its anchors. Those follow from the module's
  /// attribute "stride", a `std::vector<std::int64_t>`.
  std::int64_t max_num_obj = 0;
};

/// One op on one input. The times are medians.
struct OpProfile {
  /// Why the op failed, in which case there are no figures.
  std::string error{};

  std::string name{};
  std::int64_t parameters = 0;
  double gflops = 0;
  std::size_t peak_bytes = 0;  ///< of both passes, with the op's own tensors
  double forward_ms = 0;
  std::optional<double> backward_ms{};  ///< none if no output has a gradient
  Shape input_shape{};
  std::vector<Shape> output_shapes{};
};

/// Runs a copy of each op on each input, and leaves both and the random stream as they were. The rows go input by
/// input.
WICK_API std::vector<OpProfile> profile_ops(const std::vector<Tensor>& inputs, const std::vector<ProfiledOp>& ops,
                                            const ProfileOpsOptions& options = {});

WICK_API std::string to_string(const std::vector<OpProfile>& rows);

}  // namespace wick
