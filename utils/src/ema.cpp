#include <wick/ema.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/log.h>
#include <wick/model_tools.h>
#include <wick/nn/wrapper.h>
#include <wick/ops/lists.h>

#include <cmath>
#include <memory_resource>
#include <unordered_set>

namespace wick {
namespace {

/// The tensors of a state dict in its order, without the cost of their keys.
class SavedTensors final : public nn::Members {
 public:
  explicit SavedTensors(const nn::Module& model) { const_cast<nn::Module&>(model).members(*this); }

  std::vector<Tensor> tensors;

 private:
  void on_tensor(std::string_view /*name*/, Tensor& tensor, nn::Role role) override {
    if (role != nn::Role::transient_buffer) tensors.push_back(tensor);
  }

  std::shared_ptr<nn::Module> on_child(std::string_view /*name*/, nn::Module& module, bool /*is_pointer*/) override {
    module.members(*this);
    return nullptr;
  }
};

std::string key_of(const nn::Module& model, const Tensor& tensor) {
  for (const auto& [key, candidate] : model.state_dict()) {
    if (candidate.identity() == tensor.identity()) return key;
  }
  return {};
}

Tensor widened_copy(const Tensor& tensor) {
  const bool is_narrow = is_floating_point(tensor.dtype()) && tensor.dtype() < DType::f32;
  return is_narrow ? tensor.detach().to(DType::f32) : tensor.detach().clone();
}

}  // namespace

ModelEMA::ModelEMA(const nn::Module& model, const EmaOptions& options)
    : ema(unwrap_model(model).clone(widened_copy)), updates(options.updates), options_(options) {
  check(options.decay >= 0 && options.decay <= 1 && options.tau >= 0 && options.updates >= 0,
        "ModelEMA: needs a decay from 0 to 1, and a tau and updates of at least 0, not {}, {} and {}", options.decay,
        options.tau, options.updates);
  ema->eval();
}

double ModelEMA::decay(std::int64_t count) const {
  return options_.tau == 0 ? options_.decay : options_.decay * -std::expm1(-static_cast<double>(count) / options_.tau);
}

bool ModelEMA::update(const nn::Module& model) {
  if (!enabled) return false;
  std::vector<Tensor> own = SavedTensors(*ema).tensors;
  std::vector<Tensor> theirs = SavedTensors(unwrap_model(model)).tensors;
  check(own.size() == theirs.size(), "ModelEMA: the model has {} tensors, but its average has {}", theirs.size(),
        own.size());
  std::vector<Tensor> averages;
  std::vector<Tensor> values;
  std::vector<std::size_t> integers;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_set<const void*> seen(own.size(), &memory);
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (own[i].shape() != theirs[i].shape()) {
      fail("ModelEMA: '{}' has shape {} in the model, but {} in its average", key_of(*ema, own[i]), theirs[i].shape(),
           own[i].shape());
    }
    if (!is_floating_point(own[i].dtype())) {
      integers.push_back(i);
    } else if (seen.insert(own[i].identity()).second) {
      averages.push_back(std::move(own[i]));
      values.push_back(std::move(theirs[i]));
    }
  }

  const std::optional<std::size_t> refused = blend_(averages, values, 1 - decay(updates + 1));
  const bool is_news = !std::exchange(refused_last_, refused.has_value());
  if (refused && is_news) {
    log_message(LogLevel::warning, fmt::format("ModelEMA: '{}' is not finite, so the average stays as it is",
                                               key_of(*ema, averages[*refused])));
  }
  if (refused) return false;
  for (const std::size_t i : integers) own[i].copy_(theirs[i]);
  ++updates;
  return true;
}

void ModelEMA::update_attr(const nn::Module& model, const std::vector<std::string>& include,
                           const std::vector<std::string>& exclude) {
  if (!enabled) return;
  copy_attr(*ema, unwrap_model(model), include, exclude);
}

}  // namespace wick
