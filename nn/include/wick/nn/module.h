#pragma once

#include <wick/named_tensors.h>
#include <wick/nn/members.h>
#include <wick/scope.h>
#include <wick/tensor_tree.h>

#include <any>
#include <concepts>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <typeindex>
#include <utility>
#include <vector>

namespace wick::nn {

/// An input that a model expects, at its usual size.
struct InputSpec {
  std::string name;
  Shape shape;
  DType dtype = DType::f32;
  /// The dimensions that can have no other size, as in a static export.
  Shape fixed_dims{};

  bool is_fixed(std::int64_t dim) const {
    for (const std::int64_t fixed : fixed_dims) {
      if (fixed == dim) return true;
    }
    return false;
  }
};

/// The attribute that names a model's outputs, as a `std::vector<std::string>`.
inline constexpr const char* kOutputsAttribute = "outputs";

/// What `load_state_dict` could not load.
struct LoadReport {
  std::vector<std::string> missing;
  std::vector<std::string> unexpected;
  std::vector<std::string> mismatched;
};

/// A layer or a model; derive from `ModuleBase`. A plain copy shares its tensors with the original, `clone` does not.
class WICK_API Module {
 public:
  /// May change the inputs.
  using ForwardPreHook = std::function<void(Module&, TensorTree& inputs)>;

  /// May change the outputs.
  using ForwardHook = std::function<void(Module&, const TensorTree& inputs, TensorTree& outputs)>;

  virtual ~Module() = default;

  /// Runs the hooks and `forward`.
  TensorTree operator()(const TensorTree& inputs);
  Tensor operator()(const Tensor& input) { return (*this)(TensorTree(input)).tensor(); }

  template <std::convertible_to<Tensor>... More>
  Tensor operator()(const Tensor& first, const Tensor& second, const More&... more) {
    return (*this)(TensorTree(std::vector<Tensor>{first, second, more...})).tensor();
  }

  /// Names the module's own parameters, buffers and children. All else here is built on that.
  virtual void members(Members& /*members*/) {}

  /// The class name, and the settings that printing shows after it.
  virtual std::string type_name() const;
  virtual std::string extra_repr() const { return {}; }

  /// `fuse` calls this on each module of its copy, to remove what only training uses.
  virtual void drop_training_parts() {}

  /// A deep copy. What is tied or shared within the module stays so within the copy.
  std::shared_ptr<Module> clone() const;

  /// A copy of the modules, whose tensors are what `copy_tensor` makes of each distinct one.
  std::shared_ptr<Module> clone(const std::function<Tensor(const Tensor&)>& copy_tensor) const;

  bool is_training() const { return training_; }
  Module& train(bool on = true);
  Module& eval() { return train(false); }

  /// `train` for this module alone.
  void set_training(bool on) { training_ = on; }

  /// Moves the tensors, and converts the floating ones. Handles to them stay valid.
  Module& to(Device device);
  Module& to(DType dtype);
  Module& to(Device device, DType dtype);
  Module& cpu() { return to(Device::cpu()); }
  Module& cuda(int index = 0) { return to(Device::cuda(index)); }

  /// Makes all parameters trainable, or freezes them.
  Module& requires_grad_(bool value = true);

  /// Drops the parameters' gradients.
  void zero_grad() const;

  /// Calls `function` on each descendant and then on this module, as for initialising weights.
  Module& apply(const std::function<void(Module&)>& function);

  // These include the descendants', and list a shared one once.
  std::vector<Tensor> parameters() const;
  NamedTensors named_parameters() const;
  NamedTensors named_buffers() const;

  /// This module, whose name is "", and its descendants, each once.
  std::vector<Module*> modules();
  std::vector<std::pair<std::string, Module*>> named_modules();
  std::vector<std::pair<std::string, Module*>> named_children();

  /// The descendant at a path such as "layer1.0.conv1".
  Module& get_submodule(std::string_view path);

  /// The parameters and saved buffers themselves, not copies.
  NamedTensors state_dict() const;

  /// Copies values in. If `strict`, any key that is missing, unexpected or of another shape is an error, and nothing
  /// changes. Tied weights need only one of their names. Tensors on `meta` get memory on their source's device.
  LoadReport load_state_dict(const NamedTensors& state, bool strict = true);

  HookHandle register_forward_pre_hook(ForwardPreHook hook);
  HookHandle register_forward_hook(ForwardHook hook);
  bool has_hooks() const;

  /// Removes this module's own hooks; a copy that shares them keeps them.
  void clear_hooks() { hooks_.clear(); }

  /// Call after changing a field that affects `forward` and is no member, so that compiled plans are rebuilt.
  void mark_changed() { revision_ = new_revision(); }
  std::uint64_t revision() const { return revision_; }

  /// The attribute `name`, or null if there is none of type `T`.
  template <class T>
  const T* attribute(std::string_view name) const {
    const auto found = attributes.find(name);
    return found == attributes.end() ? nullptr : std::any_cast<T>(&found->second);
  }

  /// Facts that travel with a model, such as its class names.
  std::map<std::string, std::any, std::less<>> attributes;

  /// Empty if the module does not say.
  std::vector<InputSpec> input_specs;

 protected:
  /// The `Scope` of a call, named by the module's path. A layer whose `forward` opens one itself is seen by fusion and
  /// by the counters even if that is called directly.
  class WICK_API CallScope {
   public:
    explicit CallScope(const Module& module);

   private:
    std::optional<RecordFunction> record_;
  };

  Module() = default;
  Module(const Module&) = default;
  Module(Module&&) = default;
  Module& operator=(const Module&) = default;
  Module& operator=(Module&&) = default;

  /// Throws, since no `forward` takes these inputs.
  [[noreturn]] void refuse_inputs(const TensorTree& inputs) const;

 private:
  class Cloner;

  struct Hook {
    ForwardPreHook before;
    ForwardHook after;
    bool removed = false;
  };

  virtual TensorTree call_forward(const TensorTree& inputs) = 0;
  virtual std::shared_ptr<Module> shallow_copy() const = 0;

  static std::uint64_t new_revision();
  HookHandle add_hook(Hook hook);

  bool training_ = true;
  std::uint64_t revision_ = new_revision();
  std::vector<std::shared_ptr<Hook>> hooks_;
};

/// The base of a module `Derived`, which is copyable and has a public `forward`. That takes a `TensorTree` or up to
/// four tensors, and returns a tensor, a vector of them or a tree.
template <class Derived, class Base = Module>
class ModuleBase : public Base {
 public:
  using Base::Base;

 private:
  static constexpr std::size_t kMostArguments = 4;

  template <std::size_t... Index>
  static constexpr bool takes(std::index_sequence<Index...> /*arguments*/) {
    return requires(Derived & self, const Tensor* x) { self.forward(x[Index]...); };
  }

  /// Calls the `forward` that takes as many tensors as `inputs` lists, trying `Count` and more.
  template <std::size_t Count>
  TensorTree spread(const TensorTree& inputs) {
    constexpr auto arguments = std::make_index_sequence<Count>{};
    if constexpr (takes(arguments)) {
      if (inputs.children().size() == Count) {
        return [&]<std::size_t... Index>(std::index_sequence<Index...>)->TensorTree {
          return static_cast<Derived&>(*this).forward(inputs[Index].tensor()...);
        }
        (arguments);
      }
    }
    if constexpr (Count < kMostArguments) return spread<Count + 1>(inputs);
    this->refuse_inputs(inputs);
  }

  TensorTree call_forward(const TensorTree& inputs) final {
    auto& self = static_cast<Derived&>(*this);
    if constexpr (requires { self.forward(inputs); }) {
      return self.forward(inputs);
    } else {
      if constexpr (takes(std::make_index_sequence<1>{})) {
        if (inputs.is_tensor()) return self.forward(inputs.tensor());
      }
      return spread<1>(inputs);
    }
  }

  std::shared_ptr<Module> shallow_copy() const final {
    return std::make_shared<Derived>(static_cast<const Derived&>(*this));
  }
};

/// A trainable leaf with the memory of `tensor`.
inline Tensor make_parameter(const Tensor& tensor) { return tensor.detach().requires_grad_(); }

/// Sets the name under which all modules of a type print.
WICK_API void set_module(std::type_index type, std::string name);

template <std::derived_from<Module> T>
void set_module(std::string name) {
  set_module(typeid(T), std::move(name));
}

/// From `kOutputsAttribute`, or else "output0" and so on.
WICK_API std::string output_name(const Module& model, std::size_t index);

/// The tree of modules, as PyTorch prints it.
WICK_API std::string to_string(const Module& module);
WICK_API std::ostream& operator<<(std::ostream& stream, const Module& module);

}  // namespace wick::nn
