#include <wick/internal/check.h>
#include <wick/nn/module.h>

#include <algorithm>
#include <atomic>
#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

#include "walk.h"

namespace wick::nn {
namespace {

void convert(Module& module, std::optional<Device> device, std::optional<DType> dtype) {
  check(!dtype || is_floating_point(*dtype), "to: a module's dtype must be a floating one, not {}",
        dtype.value_or(DType::f32));
  for_each_tensor(module, [&](const std::string& /*key*/, const Tensor& tensor, Role /*role*/) {
    const Tensor converted =
        tensor.detach().to(device.value_or(tensor.device()),
                           is_floating_point(tensor.dtype()) ? dtype.value_or(tensor.dtype()) : tensor.dtype());
    if (converted.storage() != tensor.storage()) tensor.set_data(converted);
  });
}

NamedTensors distinct_tensors(const Module& module, bool parameters) {
  NamedTensors result;
  std::unordered_set<const void*> seen;
  for_each_tensor(module, [&](const std::string& key, const Tensor& tensor, Role role) {
    if ((role == Role::parameter) == parameters && seen.insert(tensor.identity()).second) result.set(key, tensor);
  });
  return result;
}

void for_each_distinct_module(Module& root, const ModuleVisitor& visit) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_set<const Module*> seen(&memory);
  for_each_module(root, [&](const std::string& path, Module& module) {
    if (seen.insert(&module).second) visit(path, module);
  });
}

class ChildLister final : public Members {
 public:
  std::vector<std::pair<std::string, Module*>> children;

 private:
  std::shared_ptr<Module> on_child(std::string_view name, Module& module, bool /*is_pointer*/) override {
    children.emplace_back(name, &module);
    return nullptr;
  }
};

}  // namespace

/// Turns a shallow copy into a deep one.
class Module::Cloner final : public Members {
 public:
  explicit Cloner(const std::function<Tensor(const Tensor&)>& copy_tensor) : copy_tensor_(copy_tensor) {}

  std::shared_ptr<Module> copy_of(const Module& original) {
    std::shared_ptr<Module>& copy = modules_[&original];
    if (!copy) {
      copy = original.shallow_copy();
      copy->members(*this);
    }
    return copy;
  }

 private:
  void on_tensor(std::string_view /*name*/, Tensor& tensor, Role /*role*/) override {
    Tensor& copy = tensors_[tensor.identity()];
    if (!copy.defined()) copy = copy_tensor_(tensor);
    tensor = copy;
  }

  std::shared_ptr<Module> on_child(std::string_view /*name*/, Module& module, bool is_pointer) override {
    if (is_pointer) return copy_of(module);
    module.members(*this);
    return nullptr;
  }

  const std::function<Tensor(const Tensor&)>& copy_tensor_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<const Module*, std::shared_ptr<Module>> modules_{&memory_};
  std::pmr::unordered_map<const void*, Tensor> tensors_{&memory_};
};

std::shared_ptr<Module> Module::clone() const {
  return clone([](const Tensor& tensor) { return tensor.detach().clone().requires_grad_(tensor.requires_grad()); });
}

std::shared_ptr<Module> Module::clone(const std::function<Tensor(const Tensor&)>& copy_tensor) const {
  return Cloner(copy_tensor).copy_of(*this);
}

TensorTree Module::operator()(const TensorTree& inputs) {
  const CallScope scope(*this);
  if (hooks_.empty()) return call_forward(inputs);
  const auto hooks = hooks_;  // a hook may add or remove hooks
  TensorTree arguments = inputs;
  for (const auto& hook : hooks) {
    if (hook->before && !hook->removed) hook->before(*this, arguments);
  }
  TensorTree outputs = call_forward(arguments);
  for (const auto& hook : hooks) {
    if (hook->after && !hook->removed) hook->after(*this, arguments, outputs);
  }
  return outputs;
}

void Module::refuse_inputs(const TensorTree& inputs) const {
  fail("{}: forward does not take {} tensor(s)", type_name(), inputs.is_tensor() ? 1 : inputs.children().size());
}

HookHandle Module::add_hook(Hook hook) {
  std::erase_if(hooks_, [](const auto& old) { return old->removed; });
  const auto& added = hooks_.emplace_back(std::make_shared<Hook>(std::move(hook)));
  return HookHandle(std::shared_ptr<bool>(added, &added->removed));
}

HookHandle Module::register_forward_pre_hook(ForwardPreHook hook) { return add_hook({.before = std::move(hook)}); }
HookHandle Module::register_forward_hook(ForwardHook hook) { return add_hook({.after = std::move(hook)}); }

bool Module::has_hooks() const {
  return std::any_of(hooks_.begin(), hooks_.end(), [](const auto& hook) { return !hook->removed; });
}

std::uint64_t Module::new_revision() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

Module& Module::train(bool on) {
  for_each_module(*this, [&](const std::string& /*path*/, Module& module) { module.training_ = on; });
  return *this;
}

Module& Module::to(Device device) {
  convert(*this, device, std::nullopt);
  return *this;
}

Module& Module::to(DType dtype) {
  convert(*this, std::nullopt, dtype);
  return *this;
}

Module& Module::to(Device device, DType dtype) {
  convert(*this, device, dtype);
  return *this;
}

Module& Module::requires_grad_(bool value) {
  for (const Tensor& parameter : parameters()) parameter.requires_grad_(value && is_floating_point(parameter.dtype()));
  return *this;
}

void Module::zero_grad() const {
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

Module& Module::apply(const std::function<void(Module&)>& function) {
  for (const auto& [name, child] : named_children()) child->apply(function);
  function(*this);
  return *this;
}

NamedTensors Module::named_parameters() const { return distinct_tensors(*this, true); }
NamedTensors Module::named_buffers() const { return distinct_tensors(*this, false); }

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> result;
  std::unordered_set<const void*> seen;
  for_each_tensor(*this, [&](const std::string& /*key*/, const Tensor& tensor, Role role) {
    if (role == Role::parameter && seen.insert(tensor.identity()).second) result.push_back(tensor);
  });
  return result;
}

std::vector<Module*> Module::modules() {
  std::vector<Module*> result;
  for_each_distinct_module(*this, [&](const std::string& /*path*/, Module& module) { result.push_back(&module); });
  return result;
}

std::vector<std::pair<std::string, Module*>> Module::named_modules() {
  std::vector<std::pair<std::string, Module*>> result;
  for_each_distinct_module(*this, [&](const std::string& path, Module& module) { result.emplace_back(path, &module); });
  return result;
}

std::vector<std::pair<std::string, Module*>> Module::named_children() {
  ChildLister lister;
  members(lister);
  return std::move(lister.children);
}

std::string output_name(const Module& model, std::size_t index) {
  const auto* const names = model.attribute<std::vector<std::string>>(kOutputsAttribute);
  return names != nullptr && index < names->size() ? (*names)[index] : fmt::format("output{}", index);
}

Module& Module::get_submodule(std::string_view path) {
  Module* found = nullptr;
  for_each_module(*this, [&](const std::string& candidate, Module& module) {
    if (found == nullptr && candidate == path) found = &module;
  });
  if (found == nullptr) fail("get_submodule: {} has no module '{}'; named_modules() lists them", type_name(), path);
  return *found;
}

}  // namespace wick::nn
