#pragma once

#include <wick/kernel.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "axes.h"

namespace wick::cpu {

/// The forms in which a kernel needs its arguments; empty where it takes one as it is.
struct Staging {
  explicit Staging(const KernelRequest& request) : inputs(request.inputs.size()), outputs(request.outputs.size()) {}

  std::vector<std::optional<TensorSpec>> inputs;
  std::vector<std::optional<TensorSpec>> outputs;
};

/// Prepares a kernel that handles only some layouts and dtypes for any: `prepare` sees the staged forms, and the
/// arguments that differ from them are copied through the workspace.
std::unique_ptr<Kernel> prepare_staged(const KernelRequest& request, const Staging& staging,
                                       const std::function<std::unique_ptr<Kernel>(const KernelRequest&)>& prepare);

/// `prepare_staged` for a kernel that takes its one input and one output as `axes`, in these dtypes.
std::unique_ptr<Kernel> prepare_along(const KernelRequest& request, const Axes& axes, DType input, DType output,
                                      const std::function<std::unique_ptr<Kernel>()>& prepare);

}  // namespace wick::cpu
