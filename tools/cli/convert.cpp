// The commands that write a model's file.
#include <wick/fuse.h>
#include <wick/internal/check.h>
#include <wick/model_info.h>
#include <wick/strip.h>

#include <nlohmann/json.hpp>

#include "interruption.h"
#include "open_model.h"
#include "output.h"

namespace wick::cli {
namespace {

void report_file(const Options& options, const std::string& file) {
  const std::uintmax_t bytes = std::filesystem::file_size(file);
  if (options.json) return print_json({{"file", file}, {"bytes", bytes}});
  fmt::print("{}: {:.1f} MB\n", printable(file), static_cast<double>(bytes) / 1e6);
}

void check_format(const std::filesystem::path& output) {
  for (const char* other : {".pt", ".pth", ".bin", ".onnx"})
    check(output.extension() != other, "{}: Wick writes safetensors, so the name should end in .safetensors",
          output.string());
}

}  // namespace

void convert(const Options& options) {
  check_format(options.output);
  refuse_to_overwrite_inputs(options);
  const DType dtype = options.dtype.value_or(DType::f32);
  const LoadedModel model =
      find_model(options.model, {.weights = options.weights, .dtype = promote_types(dtype, DType::f32)});
  const std::shared_ptr<nn::Module> result = options.fuse ? fuse(*model.module) : model.module;
  const Interruption waits_for_the_file;
  save_model(*result, options.output, dtype);
  if (model.has_seeded_weights)
    report("warning", options.model + " has random weights; give --weights for trained ones");
  report_file(options, options.output);
}

void strip(const Options& options) {
  check_format(options.output);
  const Interruption waits_for_the_file;
  strip_optimizer(options.model, options.output);
  report_file(options, options.output.empty() ? options.model : options.output);
}

}  // namespace wick::cli
