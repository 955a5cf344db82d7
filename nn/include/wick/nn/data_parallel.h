#pragma once

#include <wick/nn/wrapper.h>

namespace wick::nn {

struct DataParallelOptions {
  /// By default all GPUs. The module is moved to the first; with none, it simply runs.
  std::vector<Device> devices{};
  /// By default the first of them.
  std::optional<Device> output_device{};
  /// The dimension of the batch, in inputs and outputs.
  std::int64_t dim = 0;
};

/// Splits each batch as `chunk` does, runs a copy of the module on each device, and joins the results; scalars are
/// stacked. Gradients add up on the module's own parameters. Only the first part updates its buffers.
class WICK_API DataParallel : public ModuleBase<DataParallel, Wrapper> {
 public:
  explicit DataParallel(std::shared_ptr<Module> module, DataParallelOptions options = {});
  DataParallel(const DataParallel& other);
  DataParallel& operator=(const DataParallel&) = delete;
  ~DataParallel() override;

  TensorTree forward(const TensorTree& inputs);
  bool is_parallel() const override { return true; }
  const std::vector<Device>& devices() const { return options_.devices; }

 private:
  std::vector<std::shared_ptr<Module>> replicas(std::size_t count);

  struct Kept;
  DataParallelOptions options_;
  std::unique_ptr<Kept> kept_;
};

}  // namespace wick::nn
