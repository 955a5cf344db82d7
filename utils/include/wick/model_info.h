#pragma once

#include <wick/example_inputs.h>

#include <cstdint>
#include <optional>

namespace wick {

/// The elements of all parameters; tied ones count once.
WICK_API std::int64_t get_num_params(const nn::Module& model);

/// The elements of the trainable parameters.
WICK_API std::int64_t get_num_gradients(const nn::Module& model);

/// GFLOPs of one forward pass in eval mode, at two per multiply-add. It works on shapes alone, calls no hook, and
/// leaves the model as it was.
WICK_API double get_flops(const nn::Module& model, const ExampleInputs& inputs = {});

/// The same from a real run of a copy under the `Profiler`, which also suits a model whose course depends on values.
WICK_API double get_flops_with_torch_profiler(const nn::Module& model, const ExampleInputs& inputs = {});

struct ParameterInfo {
  std::string name;
  std::string type;  ///< of its module
  bool gradient = false;
  std::int64_t count = 0;
  Shape shape;
  double mean = 0;
  double deviation = 0;  ///< NaN for a single element
  DType dtype = DType::f32;
};

struct ModelInfo {
  std::string name;
  std::int64_t layers = 0;  ///< the modules that have no children
  std::int64_t parameters = 0;
  std::int64_t gradients = 0;
  double gflops = 0;
  std::vector<ParameterInfo> details{};
};

struct InfoOptions {
  bool detailed = false;
  ExampleInputs inputs{};
};

/// The FLOPs of a model that reads values come from a real run.
WICK_API ModelInfo model_info(const nn::Module& model, const InfoOptions& options = {});

/// The details as a table, if there are any, and a line of summary.
WICK_API std::string to_string(const ModelInfo& info);
WICK_API std::ostream& operator<<(std::ostream& stream, const ModelInfo& info);

/// "model/parameters", "model/GFLOPs" and "model/speed(ms)". Unless it is given, the speed is that of a compiled copy.
WICK_API std::map<std::string, double> model_info_for_loggers(const nn::Module& model, const ExampleInputs& inputs = {},
                                                              std::optional<double> speed_ms = {});

}  // namespace wick
