#include <wick/backend.h>
#include <wick/devices.h>
#include <wick/file.h>
#include <wick/internal/check.h>
#include <wick/ops.h>
#include <wick/parallel.h>
#include <wick/plan.h>
#include <wick/profiler.h>
#include <wick/scope.h>

#include <nlohmann/json.hpp>

namespace wick {
namespace {

using Kind = ProfileEvent::Kind;

std::string scope_name() { return current_scope() != nullptr ? current_scope()->name : ""; }

/// Where a call does its work: on any device but the CPU that it touches.
Device working_device(const OpCall& call) {
  for (const auto& tensors : {call.inputs, call.destinations}) {
    for (const Tensor& tensor : tensors) {
      if (tensor.defined() && !tensor.device().is_cpu()) return tensor.device();
    }
  }
  return Device::cpu();
}

/// A scope that began before the profiler has no event.
void close_innermost(std::vector<ProfileEvent>& events, std::vector<std::size_t>& open, double end) {
  if (open.empty()) return;
  ProfileEvent& event = events[open.back()];
  open.pop_back();
  event.costs.seconds = end - event.start;
  event.costs.self_seconds += event.costs.seconds;
  if (!open.empty()) events[open.back()].costs.self_seconds -= event.costs.seconds;
}

}  // namespace

Profiler::Profiler() : Mode({.watches_scopes = true, .accepts_plans = true}), origin_(time_sync()) {}

double Profiler::now(Device device) const { return time_sync(device) - origin_; }

std::size_t Profiler::open(ProfileEvent event) {
  event.costs.calls = 1;
  events_.push_back(std::move(event));
  open_.push_back(events_.size() - 1);
  events_.back().start = now();
  return open_.back();
}

void Profiler::close(double end) noexcept { close_innermost(events_, open_, end); }

std::vector<ProfileEvent> Profiler::events() const {
  std::vector<ProfileEvent> events = events_;
  const double end = now();
  for (std::vector<std::size_t> open = open_; !open.empty();) close_innermost(events, open, end);
  return events;
}

OpOutputs Profiler::handle(const OpCall& call) {
  if (call.op.view != nullptr) return dispatch(call);
  const Device device = working_device(call);
  const bool is_in_parts = call.op.decompose != nullptr && !formulas_.knows(call.op) &&
                           (device.is_meta() || backend_of(device).find_kernel(call.op) == nullptr);
  ProfileEvent started{.name = std::string(call.op.name), .scope = scope_name(), .device = device};
  for (const Tensor& input : call.inputs) {
    if (input.defined()) started.input_shapes.push_back(input.shape());
  }
  const std::size_t index = open(std::move(started));
  OpOutputs outputs;
  try {
    outputs = is_in_parts ? decompose(call) : dispatch(call);
  } catch (...) {
    close(now());
    throw;
  }
  ProfileEvent& event = events_[index];
  if (device.is_cpu()) event.device = outputs[0].device();
  close(now(event.device));
  if (is_in_parts) return outputs;

  event.costs.flops = formulas_.count(call, outputs);
  for (const Tensor& output : outputs) event.costs.bytes += output.numel() * size_of(output.dtype());
  if (call.op.name == "copy" && call.inputs[0].device() != outputs[0].device()) {
    event.name = fmt::format("copy {} to {}", call.inputs[0].device(), outputs[0].device());
    event.costs.transferred_bytes = event.costs.bytes;
  }
  if (call.in_place()) event.costs.bytes = 0;
  return outputs;
}

void Profiler::on_scope_start(const Scope& scope) {
  open({.kind = scope.owner != nullptr ? Kind::module : Kind::label, .name = scope.name, .scope = scope.name});
}

void Profiler::on_scope_end(const Scope& /*scope*/) noexcept { close(now()); }

void Profiler::on_replay(const Plan& plan, std::span<const double> seconds) {
  double start = now();
  for (const double step : seconds) start -= step;
  for (std::size_t i = 0; i < seconds.size(); ++i) {
    const PlanStep& step = plan.steps()[i];
    open({Kind::step, step.ops, step.scope, step.algorithm, step.input_shapes, plan.output_specs()[0].device, 0,
          ProfileCosts{.flops = step.flops, .bytes = step.output_bytes}});
    events_.back().start = start;
    close(start += seconds[i]);
  }
}

void Profiler::export_chrome_trace(const std::filesystem::path& path) const {
  constexpr std::array categories{"op", "step", "module", "label"};
  AtomicFile file(path);
  std::string text = "{\"traceEvents\": [";
  const char* separator = "\n";
  for (const ProfileEvent& event : events()) {
    nlohmann::json arguments{
        {"scope", event.scope},       {"algorithm", event.algorithm}, {"device", to_string(event.device)},
        {"flops", event.costs.flops}, {"bytes", event.costs.bytes},   {"input_shapes", nlohmann::json::array()}};
    for (const Shape& shape : event.input_shapes)
      arguments["input_shapes"].push_back(std::vector(shape.begin(), shape.end()));
    const nlohmann::json entry{{"name", event.name},
                               {"cat", categories[static_cast<std::size_t>(event.kind)]},
                               {"ph", "X"},
                               {"pid", 0},
                               {"tid", 0},
                               {"ts", event.start * 1e6},
                               {"dur", event.costs.seconds * 1e6},
                               {"args", std::move(arguments)}};
    text += std::exchange(separator, ",\n");
    text += entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  file.write(text + "\n]}\n");
  file.commit();
}

double measure_peak_flops(Device device, DType dtype) {
  constexpr int runs = 30;
  // On the CPU, small enough to stay in the cores' caches.
  const std::int64_t side = device.is_cpu() ? 256 : 4096;
  const Tensor x = ones({device.is_cpu() ? std::int64_t{384} * get_num_threads() : side, side}, {dtype, device});
  const Tensor weight = ones({side, side}, {dtype, device});
  const Plan plan([&](const TensorTree& input) { return linear(input.tensor(), weight); }, x);
  double best = 0;
  for (int run = 0; run < runs; ++run) best = std::max(best, plan.steps().back().flops / plan.time_steps(x).back());
  return best;
}

}  // namespace wick
