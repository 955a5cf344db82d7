#pragma once

#include <wick/dispatch.h>
#include <wick/grad_mode.h>
#include <wick/nn/module.h>
#include <wick/ops/random.h>
#include <wick/storage.h>

#include <unordered_set>

// Two ways to run a copy of a model in eval mode, without an effect on the original or on the random stream.
namespace wick {

/// For placeholders. The copy shares the model's memory and has no hooks, which would keep what they see. A write
/// that cannot or must not happen is skipped, and whatever then asks for that tensor's values gets `MissingData`.
class DryRun final : public Mode {
 public:
  explicit DryRun(const nn::Module& original);

  std::shared_ptr<nn::Module> model;

 protected:
  OpOutputs handle(const OpCall& call) override;
  void on_access(const Tensor& tensor, Access access) override;

 private:
  bool is_foreign(const Tensor& tensor) const { return tensor.storage()->id() < first_own_id_; }
  bool is_stale(const Tensor& tensor) const { return stale_.contains(tensor.storage()->id()); }

  NoGrad no_grad_;
  std::uint64_t first_own_id_ = Storage(Storage::Placeholder{}, 0, Device::meta()).id();
  std::unordered_set<std::uint64_t> stale_;
};

/// For real inputs, on a deep copy with the model's hooks.
class TrialRun {
 public:
  explicit TrialRun(const nn::Module& original) : model(original.clone()) { model->eval(); }

  std::shared_ptr<nn::Module> model;

 private:
  NoGrad no_grad_;
  Generator generator_;
  DefaultGenerator own_stream_{generator_};
};

}  // namespace wick
