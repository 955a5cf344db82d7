#pragma once

#include <wick/internal/check.h>
#include <wick/onnx.h>
#include <wick/op.h>
#include <wick/ops.h>

#include <functional>
#include <set>

namespace wick::onnx {

using Integers = std::vector<std::int64_t>;

/// Where a model computes, and what has become of the floating type of the file's weights.
struct Placement {
  Device device;
  DType file_dtype = DType::f32;
  DType dtype = DType::f32;

  DType converted(DType declared) const { return declared == file_dtype ? dtype : declared; }
  /// A scalar mixes with anything as it is.
  Tensor adopt(const Tensor& fixed) const {
    return fixed.dim() == 0 ? fixed : fixed.to(device, converted(fixed.dtype()));
  }
};

/// A value is "fixed" if it follows from constants and shapes alone. Those stay on the CPU in the file's types, where
/// they can be read even while the model is traced, until they meet one that is not.
struct Slot {
  int index = -1;  ///< negative for an omitted one
  bool is_fixed = false;
};

/// The arguments of one run of a node.
class Inputs {
 public:
  /// `placement` is null if the node's results are fixed.
  Inputs(std::span<const Tensor> values, std::span<const Slot> slots, const Placement* placement)
      : values_(values), slots_(slots), placement_(placement) {}

  std::size_t size() const { return slots_.size(); }
  bool has(std::size_t i) const { return i < size() && slots_[i].index >= 0; }
  bool is_fixed(std::size_t i) const { return has(i) && slots_[i].is_fixed; }

  /// Ready to compute with; undefined if omitted.
  Tensor operator[](std::size_t i) const;
  /// The same in the dtype of `other`, unless autocast will see to that.
  Tensor like(std::size_t i, const Tensor& other) const;
  const Tensor& raw(std::size_t i) const { return values_[slots_[i].index]; }

  // These read values; the lists are empty for an omitted input.
  Integers integers(std::size_t i) const { return has(i) ? raw(i).to_vector<std::int64_t>() : Integers(); }
  std::vector<double> reals(std::size_t i) const { return has(i) ? raw(i).to_vector<double>() : std::vector<double>(); }
  Shape shape(std::size_t i) const { return Shape(std::span<const std::int64_t>(integers(i))); }
  Scalar number(std::size_t i, Scalar omitted = 0) const;

  DType converted(DType declared) const { return placement_ != nullptr ? placement_->converted(declared) : declared; }

 private:
  std::span<const Tensor> values_;
  std::span<const Slot> slots_;
  const Placement* placement_;
};

struct Results {
  Results(Tensor only) { tensors.push_back(std::move(only)); }
  Results(std::vector<Tensor> all) : tensors(std::move(all)) {}

  std::vector<Tensor> tensors;
};

using Function = std::function<Results(const Inputs&)>;

/// A node's attributes. Any that its operator does not ask for, or cannot follow, is reported as unsupported.
class Settings {
 public:
  Settings(const Node& node, std::int64_t opset) : opset(opset), outputs(node.outputs.size()), node_(node) {}

  template <class T>
  std::optional<T> find(std::string_view name) {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end() || !std::holds_alternative<T>(found->second)) return std::nullopt;
    known_.insert(found->first);
    return std::get<T>(found->second);
  }

  std::int64_t integer(std::string_view name, std::int64_t absent) { return find<std::int64_t>(name).value_or(absent); }
  std::int64_t required(std::string_view name);
  bool flag(std::string_view name, bool absent = false) { return integer(name, absent ? 1 : 0) != 0; }
  double real(std::string_view name, double absent) { return find<double>(name).value_or(absent); }
  Integers integers(std::string_view name) { return find<Integers>(name).value_or(Integers()); }

  /// The position of its text among `options`, of which the first is the default.
  template <class Enum = int>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> options) {
    return static_cast<Enum>(position(name, options));
  }

  /// For a list that was an attribute before `since`, and is input 1 from then on.
  std::function<Integers(const Inputs&)> moved_list(std::string_view name, std::int64_t since);

  void refuse(const std::string& what) { problems_.push_back(node_.type + " " + what); }
  std::vector<std::string> problems();

  std::int64_t opset;
  std::size_t outputs;
  bool is_from_pytorch = false;

 private:
  std::ptrdiff_t position(std::string_view name, std::initializer_list<std::string_view> options);

  const Node& node_;
  std::set<std::string_view> known_;
  std::vector<std::string> problems_;
};

inline constexpr std::size_t kAnyNumber = SIZE_MAX;

struct Signature {
  std::size_t required = 1;
  std::size_t optional = 0;
  std::size_t outputs = 1;
  Positions read{};        ///< inputs that are read as numbers, such as a shape
  Positions described{};   ///< inputs of which only the shape or the dtype counts
  Positions weights{};     ///< inputs at which a tensor from the file is surely a weight
  std::int64_t since = 1;  ///< before this opset, the same inputs and attributes meant something else
};

struct Operator {
  Signature signature;
  std::function<Function(Settings&)> prepare;
};

/// By type.
struct Operators : std::map<std::string, Operator, std::less<>> {
  void add(const char* type, const Signature& signature, std::function<Function(Settings&)> prepare) {
    emplace(type, Operator{signature, std::move(prepare)});
  }

  /// For one without attributes.
  void add_plain(const char* type, const Signature& signature, const Function& function) {
    add(type, signature, [function](Settings& /*settings*/) { return function; });
  }
};

const Operators& operators();

void add_elementwise_operators(Operators& table);
void add_indexing_operators(Operators& table);
void add_layer_operators(Operators& table);
void add_reduction_operators(Operators& table);
void add_resizing_operators(Operators& table);
void add_shape_operators(Operators& table);
void add_window_operators(Operators& table);

/// The operators that only `recognise_patterns` makes.
inline constexpr const char* kLinear = "wick.Linear";
inline constexpr const char* kNormalize = "wick.Normalize";
inline constexpr const char* kAttend = "wick.Attend";

inline std::int64_t axis_of(const Tensor& x, std::int64_t axis) {
  check(axis >= -x.dim() && axis < x.dim(), "there is no axis {} in shape {}", axis, x.shape());
  return axis < 0 ? axis + x.dim() : axis;
}

/// What no element of `dtype` is below, or above.
Scalar lowest(DType dtype);
Scalar highest(DType dtype);

}  // namespace wick::onnx
