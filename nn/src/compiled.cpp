#include <wick/autocast.h>
#include <wick/dispatch.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/log.h>
#include <wick/nn/compiled.h>
#include <wick/nn/data_parallel.h>
#include <wick/parallel.h>
#include <wick/plan_cache.h>

#include <algorithm>
#include <atomic>

#include "survey.h"

namespace wick::nn {
namespace {

/// A plan is for one device. A compiled module within a `DataParallel` has plans on each.
bool spans_devices(const Module& model) {
  const auto* const wrapper = dynamic_cast<const Wrapper*>(&model);
  const auto* const parallel = dynamic_cast<const DataParallel*>(wrapper);
  return wrapper != nullptr &&
         ((parallel != nullptr && parallel->devices().size() > 1) || spans_devices(*wrapper->module()));
}

bool can_replay_on(const std::vector<Tensor>& tensors) {
  return std::all_of(tensors.begin(), tensors.end(), [](const Tensor& tensor) {
    return !tensor.defined() || (tensor.has_data() && !is_recorded(tensor));
  });
}

}  // namespace

struct Compiled::State {
  explicit State(const CompiledOptions& options)
      : options(options), plans(PlanCache::kDefaultCapacity, {.autotune = options.autotune}) {}

  /// What each call runs under. Within a caller's own autocast, that one holds.
  std::pair<Autocast, ThreadCount> scopes() const {
    const bool casts = options.autocast && !autocast_dtype(*options.autocast);
    const AutocastState mixed = casts ? (Autocast(*options.autocast), autocast_state()) : autocast_state();
    return {std::piecewise_construct, std::tuple(mixed), std::tuple(options.threads.value_or(get_num_threads()))};
  }

  std::shared_ptr<const Plan> plan(Module& model, const TensorTree& inputs) {
    const Survey survey(model);
    if (survey.needs_eager || Mode::any_needs_ops() || spans_devices(model)) return nullptr;
    const auto within = scopes();
    return plans.plan_for([&](const TensorTree& traced) { return model(traced); }, inputs, survey.structure);
  }

  CompiledOptions options;
  PlanCache plans;
  std::atomic<bool> has_warned{false};
};

Compiled::Compiled(std::shared_ptr<Module> module, const CompiledOptions& options)
    : ModuleBase(std::move(module)), state_(std::make_unique<State>(options)) {}
Compiled::Compiled(const Compiled& other) : ModuleBase(other), state_(std::make_unique<State>(other.state_->options)) {}
Compiled::~Compiled() = default;

std::shared_ptr<const Plan> Compiled::build_plan(const TensorTree& inputs) {
  return can_replay_on(inputs.leaves()) ? state_->plan(*module(), inputs) : nullptr;
}

std::shared_ptr<const Plan> Compiled::plan_for(const TensorTree& inputs) { return if_replayable(build_plan(inputs)); }

std::shared_ptr<const Plan> Compiled::declare(const TensorTree& inputs) {
  const InferenceMode inference;
  const auto within = state_->scopes();
  state_->plans.declare(inputs);
  return if_replayable(state_->plan(*module(), inputs));
}

std::shared_ptr<const Plan> Compiled::if_replayable(std::shared_ptr<const Plan> plan) {
  if (!plan || plan->replayable()) return plan;
  if (!state_->has_warned.exchange(true)) {
    log_message(LogLevel::warning,
                fmt::format("{} runs uncompiled, since {}", module()->type_name(), plan->obstacle()));
  }
  return nullptr;
}

TensorTree Compiled::forward(const TensorTree& inputs) {
  if (const std::shared_ptr<const Plan> plan = plan_for(inputs)) return plan->run(inputs);
  const auto within = state_->scopes();
  return (*module())(inputs);
}

}  // namespace wick::nn
