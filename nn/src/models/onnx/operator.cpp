#include "operator.h"

#include <wick/autocast.h>

#include <cmath>

namespace wick::onnx {

Tensor Inputs::operator[](std::size_t i) const {
  if (!has(i)) return {};
  return placement_ != nullptr && slots_[i].is_fixed ? placement_->adopt(raw(i)) : raw(i);
}

Tensor Inputs::like(std::size_t i, const Tensor& other) const {
  const Tensor own = (*this)[i];
  return !own.defined() || own.dtype() == other.dtype() || autocast_dtype(other.device()) ? own : own.to(other.dtype());
}

Scalar Inputs::number(std::size_t i, Scalar omitted) const {
  if (!has(i)) return omitted;
  return is_floating_point(raw(i).dtype()) ? Scalar(raw(i).item<double>()) : Scalar(raw(i).item<std::int64_t>());
}

std::int64_t Settings::required(std::string_view name) {
  const std::optional<std::int64_t> value = find<std::int64_t>(name);
  if (!value) refuse(fmt::format("without {}", name));
  return value.value_or(1);
}

std::ptrdiff_t Settings::position(std::string_view name, std::initializer_list<std::string_view> options) {
  const std::string text = find<std::string>(name).value_or(std::string(*options.begin()));
  const auto* const found = std::find(options.begin(), options.end(), text);
  if (found != options.end()) return found - options.begin();
  refuse(fmt::format("with {}={:.40}", name, text));
  return 0;
}

std::function<Integers(const Inputs&)> Settings::moved_list(std::string_view name, std::int64_t since) {
  if (opset >= since) return [](const Inputs& in) { return in.integers(1); };
  if (node_.inputs.size() > 1) refuse(fmt::format("with {} as an input in opset {}", name, opset));
  return [list = integers(name)](const Inputs& /*in*/) { return list; };
}

std::vector<std::string> Settings::problems() {
  for (const auto& [name, attribute] : node_.attributes) {
    if (known_.insert(name).second) refuse(fmt::format("with the attribute {:.40}", name));
  }
  return problems_;
}

const Operators& operators() {
  static const Operators* const table = [] {
    auto* const all = new Operators;
    for (const auto add : {add_elementwise_operators, add_indexing_operators, add_layer_operators,
                           add_reduction_operators, add_resizing_operators, add_shape_operators, add_window_operators})
      add(*all);
    return all;
  }();
  return *table;
}

Scalar highest(DType dtype) {
  if (is_floating_point(dtype)) return HUGE_VAL;
  return std::array<std::int64_t, 5>{1, UINT8_MAX, INT8_MAX, INT32_MAX, INT64_MAX}[static_cast<int>(dtype)];
}

Scalar lowest(DType dtype) {
  if (is_floating_point(dtype)) return -HUGE_VAL;
  return dtype <= DType::u8 ? 0 : -highest(dtype).as<std::int64_t>() - 1;
}

}  // namespace wick::onnx
