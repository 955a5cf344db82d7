#include <wick/internal/check.h>
#include <wick/model_tools.h>
#include <wick/nn/activation.h>
#include <wick/nn/normalization.h>

#include <algorithm>

namespace wick {

void initialize_weights(nn::Module& model) {
  for (nn::Module* const module : model.modules()) {
    if (auto* const norm = dynamic_cast<nn::BatchNorm2d*>(module)) {
      norm->options.eps = 1e-3;
      norm->options.momentum = 0.03;
    } else if (auto* const activation = dynamic_cast<nn::InPlaceCapable*>(module)) {
      activation->inplace = true;
    }
    module->mark_changed();
  }
}

void copy_attr(nn::Module& target, const nn::Module& source, const std::vector<std::string>& include,
               const std::vector<std::string>& exclude) {
  for (const auto& entry : source.attributes) {
    const auto lists = [&](const auto& names) {
      return std::find(names.begin(), names.end(), entry.first) != names.end();
    };
    if ((include.empty() || lists(include)) && !lists(exclude) && !entry.first.starts_with('_'))
      target.attributes[entry.first] = entry.second;
  }
  target.mark_changed();
}

NamedTensors intersect_dicts(const NamedTensors& source, const NamedTensors& target,
                             const std::vector<std::string>& exclude, std::vector<DroppedKey>* dropped) {
  const auto objection = [&](const std::string& key, const Tensor& tensor) -> std::string {
    for (const std::string& part : exclude) {
      if (key.find(part) != std::string::npos) return "excluded";
    }
    if (!target.contains(key)) return "absent";
    const Shape& wanted = target.at(key).shape();
    return tensor.shape() == wanted ? "" : fmt::format("shape {}, not {}", tensor.shape(), wanted);
  };
  NamedTensors result;
  if (dropped != nullptr) dropped->clear();
  for (const auto& [key, tensor] : source) {
    std::string reason = objection(key, tensor);
    if (reason.empty()) {
      result.set(key, tensor);
    } else if (dropped != nullptr) {
      dropped->push_back({key, std::move(reason)});
    }
  }
  return result;
}

}  // namespace wick
