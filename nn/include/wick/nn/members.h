#pragma once

#include <wick/tensor.h>

#include <memory>
#include <optional>
#include <string_view>

namespace wick::nn {

class Module;

/// What a module's tensor is for.
enum class Role {
  parameter,
  buffer,
  optional_buffer,   ///< saved, but a state dict may lack it
  transient_buffer,  ///< moved and copied with the module, but never saved
};

/// What a module shows its parameters, buffers and children to. Undefined tensors and absent children are skipped.
class WICK_API Members {
 public:
  virtual ~Members() = default;

  void parameter(std::string_view name, Tensor& tensor) { buffer(name, tensor, Role::parameter); }

  void buffer(std::string_view name, Tensor& tensor, Role role = Role::buffer) {
    if (tensor.defined()) on_tensor(name, tensor, role);
  }

  /// The name may have dots, or be empty to add no prefix to the child's keys.
  void child(std::string_view name, Module& module) { on_child(name, module, false); }

  template <class T>
  void child(std::string_view name, std::optional<T>& module) {
    if (module) child(name, *module);
  }

  template <class T>
  void child(std::string_view name, std::shared_ptr<T>& module) {
    if (!module) return;
    if (auto replacement = on_child(name, *module, true)) module = std::static_pointer_cast<T>(std::move(replacement));
  }

 protected:
  virtual void on_tensor(std::string_view /*name*/, Tensor& /*tensor*/, Role /*role*/) {}

  /// For a child that is held by pointer, may return a module of the same type to take its place.
  virtual std::shared_ptr<Module> on_child(std::string_view name, Module& module, bool is_pointer) = 0;
};

}  // namespace wick::nn
