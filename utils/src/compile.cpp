#include <wick/compile.h>
#include <wick/devices.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/log.h>

#include <algorithm>
#include <cctype>

namespace wick {
namespace {

/// Puts a model in eval mode for a scope.
class Evaluating {
 public:
  explicit Evaluating(nn::Module& model) {
    for (nn::Module* const module : model.modules()) modes_.emplace_back(module, module->is_training());
    model.eval();
  }

  ~Evaluating() {
    for (const auto& [module, was_training] : modes_) module->set_training(was_training);
  }

  Evaluating(const Evaluating&) = delete;
  Evaluating& operator=(const Evaluating&) = delete;

 private:
  std::vector<std::pair<nn::Module*, bool>> modes_;
};

CompileReport warm_up(nn::Compiled& compiled, Device device, const ExampleInputs& example) {
  CompileReport report;
  try {
    const InferenceMode inference;
    const Evaluating evaluating(compiled);
    const TensorTree inputs = example.tensors(compiled);
    const double start = time_sync(device);
    const std::shared_ptr<const Plan> plan = compiled.build_plan(inputs);
    report.compile_seconds = time_sync(device) - start;
    if (plan && !plan->replayable()) report.failure = plan->obstacle();
    if (report.failure.empty()) compiled(inputs);
    report.warmup_seconds = time_sync(device) - start - report.compile_seconds;
  } catch (const std::exception& error) {
    report.failure = fmt::format("its warm-up failed: {}", error.what());
  }
  return report;
}

}  // namespace

CompileMode parse_compile_mode(std::string_view name) {
  std::string plain(name);
  std::transform(plain.begin(), plain.end(), plain.begin(),
                 [](unsigned char c) { return c == '_' ? '-' : std::tolower(c); });
  if (plain == "off" || plain == "false") return CompileMode::off;
  if (plain == "default" || plain == "true") return CompileMode::standard;
  if (plain == "reduce-overhead") return CompileMode::reduce_overhead;
  check(plain == "max-autotune" || plain == "max-autotune-no-cudagraphs",
        "'{:.60}' is no compile mode; choose default, reduce-overhead, max-autotune or off", name);
  return CompileMode::max_autotune;
}

std::shared_ptr<nn::Module> attempt_compile(std::shared_ptr<nn::Module> model, Device device,
                                            const CompileOptions& options) {
  check(model != nullptr, "attempt_compile: the model is a null pointer");
  model->to(device);
  if (options.report != nullptr) *options.report = {};
  if (options.mode == CompileMode::off) return model;
  const auto earlier = std::dynamic_pointer_cast<nn::Compiled>(model);
  auto compiled = std::make_shared<nn::Compiled>(
      earlier ? earlier->module() : model,
      nn::CompiledOptions{.autocast = options.use_autocast ? std::optional(device) : std::nullopt,
                          .autotune = options.mode == CompileMode::max_autotune,
                          .threads = options.threads});
  compiled->attributes = model->attributes;
  for (const ExampleInputs& inputs : options.declared) {
    const Evaluating evaluating(*compiled);
    compiled->declare(inputs.tensors(*compiled));
  }
  if (!options.warmup) return compiled;

  const CompileReport report = warm_up(*compiled, device, options.inputs);
  if (options.report != nullptr) *options.report = report;
  if (!report.failure.empty()) {
    log_message(LogLevel::warning, fmt::format("{} runs uncompiled, since {}", model->type_name(), report.failure));
    return model;
  }
  log_message(LogLevel::info, fmt::format("compiled {} in {:.1f} ms, and warmed it up in {:.1f} ms", model->type_name(),
                                          1e3 * report.compile_seconds, 1e3 * report.warmup_seconds));
  return compiled;
}

}  // namespace wick
