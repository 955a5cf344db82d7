#include <wick/dispatch.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/nn/module.h>
#include <wick/ops/factories.h>
#include <wick/parallel.h>
#include <wick/storage.h>

#include <set>
#include <unordered_set>

#include "walk.h"

namespace wick::nn {
namespace {

struct Slot {
  std::string key;
  Tensor tensor;
  Role role;
};

std::vector<Slot> saved_slots(const Module& module) {
  std::vector<Slot> slots;
  for_each_tensor(module, [&](const std::string& key, const Tensor& tensor, Role role) {
    if (role != Role::transient_buffer) slots.push_back({key, tensor, role});
  });
  return slots;
}

LoadReport compare(const std::vector<Slot>& slots, const NamedTensors& state) {
  std::unordered_set<const void*> supplied;
  std::set<std::string_view> keys;
  LoadReport report;
  for (const Slot& slot : slots) {
    keys.insert(slot.key);
    if (!state.contains(slot.key)) continue;
    supplied.insert(slot.tensor.identity());
    check(state.at(slot.key).defined() && state.at(slot.key).has_data(), "load_state_dict: '{}' has no data", slot.key);
    if (state.at(slot.key).shape() != slot.tensor.shape()) report.mismatched.push_back(slot.key);
  }
  for (const Slot& slot : slots) {
    if (slot.role != Role::optional_buffer && !supplied.contains(slot.tensor.identity()))
      report.missing.push_back(slot.key);
  }
  for (const auto& [key, tensor] : state) {
    if (!keys.contains(key)) report.unexpected.push_back(key);
  }
  return report;
}

/// Each kind of problem with its count and one example; empty if there is none.
std::string summarise(const LoadReport& report, const Module& module, const NamedTensors& state) {
  std::string text;
  const auto add = [&](const std::vector<std::string>& keys, std::string_view kind) {
    if (keys.empty()) return;
    text += fmt::format("{}{} {} ({}'{:.200}')", text.empty() ? "" : ", ", keys.size(), kind,
                        keys.size() > 1 ? "such as " : "", keys[0]);
  };
  add(report.missing, "missing");
  add(report.unexpected, "unexpected");
  add(report.mismatched, "of another shape");
  if (!report.mismatched.empty()) {
    text += fmt::format(": {} where the model has {}", state.at(report.mismatched[0]).shape(),
                        module.state_dict().at(report.mismatched[0]).shape());
  }
  return text;
}

/// What the slots without memory get, where that is on the CPU and too small to keep several threads busy by itself.
std::vector<Tensor> small_copies(const std::vector<Slot>& slots, const NamedTensors& state) {
  constexpr std::int64_t largest = 1 << 20;
  std::vector<Tensor> copies(slots.size());
  std::unordered_set<const void*> seen;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const auto& [key, tensor, role] = slots[i];
    if (tensor.device().is_meta() && tensor.numel() <= largest && state.contains(key) &&
        state.at(key).shape() == tensor.shape() && state.at(key).device().is_cpu() &&
        seen.insert(tensor.identity()).second)
      copies[i] = empty(tensor.shape(), {tensor.dtype(), Device::cpu()});
  }
  // Modes see only their own thread's ops.
  parallel_for(seen.empty() || Mode::any_active() ? 1 : get_num_threads(), std::ssize(slots),
               [&](std::int64_t i, int /*worker*/) {
                 if (copies[i].defined()) copies[i].copy_(state.at(slots[i].key).detach());
               });
  return copies;
}

}  // namespace

NamedTensors Module::state_dict() const {
  NamedTensors state;
  for (Slot& slot : saved_slots(*this)) state.set(std::move(slot.key), slot.tensor);
  return state;
}

LoadReport Module::load_state_dict(const NamedTensors& state, bool strict) {
  const std::vector<Slot> slots = saved_slots(*this);
  LoadReport report = compare(slots, state);
  const std::string problems = summarise(report, *this, state);
  const bool matches_nothing = !slots.empty() && !state.empty() && report.unexpected.size() == state.size();
  check(problems.empty() || !(strict || matches_nothing), "the tensors do not fit {}: {}", type_name(), problems);

  const NoGrad no_grad;
  const std::vector<Tensor> copies = small_copies(slots, state);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const auto& [key, tensor, role] = slots[i];
    if (copies[i].defined()) {
      tensor.set_data(copies[i]);
      continue;
    }
    const bool is_given = state.contains(key) && state.at(key).shape() == tensor.shape();
    if (tensor.device().is_meta() && !state.empty() && (is_given || role == Role::optional_buffer)) {
      const TensorOptions options{tensor.dtype(), (is_given ? state.at(key) : state.begin()->second).device()};
      tensor.set_data(is_given ? empty(tensor.shape(), options) : zeros(tensor.shape(), options));
    }
    if (is_given) tensor.copy_(state.at(key));
  }
  return report;
}

}  // namespace wick::nn
