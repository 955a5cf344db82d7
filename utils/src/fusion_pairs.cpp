#include "fusion_pairs.h"

#include <wick/autocast.h>
#include <wick/error.h>
#include <wick/nn/convolution.h>
#include <wick/nn/normalization.h>

#include <algorithm>
#include <memory_resource>
#include <unordered_map>

#include "dry_run.h"

namespace wick {
namespace {

constexpr std::size_t kNone = -1;

enum class Kind { other, layer, norm };

Kind kind_of(const nn::Module& module) {
  if (const auto* const norm = dynamic_cast<const nn::BatchNorm*>(&module))
    return norm->running_var.defined() ? Kind::norm : Kind::other;
  const bool is_layer = dynamic_cast<const nn::Conv2d*>(&module) != nullptr ||
                        dynamic_cast<const nn::Conv1d*>(&module) != nullptr ||
                        dynamic_cast<const nn::ConvTranspose2d*>(&module) != nullptr ||
                        dynamic_cast<const nn::Linear*>(&module) != nullptr;
  return is_layer ? Kind::layer : Kind::other;
}

/// Lists a module's own tensors.
struct OwnTensors final : nn::Members {
  void on_tensor(std::string_view /*name*/, Tensor& tensor, nn::Role /*role*/) override { tensors.push_back(tensor); }
  std::shared_ptr<nn::Module> on_child(std::string_view /*name*/, nn::Module& /*module*/,
                                       bool /*is_pointer*/) override {
    return nullptr;
  }

  std::vector<Tensor> tensors;
};

/// Watches one pass for who reads each module's tensors and each layer's outputs.
class PairFinder final : public Mode {
 public:
  /// Takes the hooks' places from `original`, of which `model` is a copy.
  PairFinder(nn::Module& model, const nn::Module& original) : Mode({.watches_scopes = true}) {
    const auto originals = const_cast<nn::Module&>(original).modules();
    for (nn::Module* const module : model.modules()) {
      const std::size_t position = parts_.size();
      positions_[module] = position;
      const bool is_hooked = originals.at(position)->has_hooks();
      parts_.push_back({kind_of(*module), is_hooked});
      OwnTensors own;
      module->members(own);
      for (const Tensor& tensor : own.tensors) {
        const auto [holder, is_first] = holders_.emplace(tensor.storage()->id(), position);
        if (!is_first) parts_[position].is_entangled = parts_[holder->second].is_entangled = true;
      }
      if (!is_hooked) continue;
      module->register_forward_hook([this](nn::Module& /*module*/, const TensorTree& inputs, TensorTree& outputs) {
        expose(inputs);
        expose(outputs);
      });
    }
  }

  /// Code outside any op gets to see these.
  void expose(const TensorTree& tree) {
    for (const Tensor& tensor : tree.leaves()) note_use(tensor, kNone);
  }

  /// Once the pass's results are gone, an output that still lives was stored somewhere.
  std::vector<FusionPair> pairs() {
    for (const auto& [id, output] : outputs_) parts_[output.layer].is_entangled |= !output.storage.expired();
    std::vector<FusionPair> found;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const Part& part = parts_[i];
      if (part.kind == Kind::layer && part.partner != kNone && !part.is_entangled && !parts_[part.partner].is_entangled)
        found.push_back({i, part.partner});
    }
    return found;
  }

 protected:
  OpOutputs handle(const OpCall& call) override {
    if (call.op.view != nullptr) return dispatch(call);
    const auto found = positions_.find(current_scope() != nullptr ? current_scope()->owner : nullptr);
    const std::size_t caller = found != positions_.end() ? found->second : kNone;
    const Kind kind = caller != kNone ? parts_[caller].kind : Kind::other;
    const bool normalises = kind == Kind::norm && call.op.name == "batch_norm";
    if (normalises) note_normalised(call.inputs[0], caller);
    for (const Tensor& input : call.inputs.subspan(normalises ? 1 : 0)) note_use(input, caller);
    for (const Tensor& destination : call.destinations) note_use(destination, kNone);
    if (normalises && !call.inputs[0].has_data()) return {Tensor::placeholder(infer_outputs(call)[0])};

    OpOutputs results = dispatch(call);
    if (kind == Kind::layer && call.op.flops != nullptr) {
      const Tensor& result = results[0];
      const std::int64_t dim = call.op.name == "linear" ? -1 : 1;
      outputs_[result.storage()->id()] = {caller, result.storage(), result.numel(), result.size(dim),
                                          result.stride(dim)};
    }
    return results;
  }

  void on_access(const Tensor& tensor, Access /*access*/) override { note_use(tensor, kNone); }

 private:
  struct Part {
    Kind kind;

    /// Whether something would notice if this module's tensors or results changed.
    bool is_entangled;
    std::size_t partner = kNone;
  };

  struct Output {
    std::size_t layer = kNone;
    std::weak_ptr<Storage> storage;
    std::int64_t numel = 0;
    std::int64_t channels = 0;
    std::int64_t channel_stride = 0;
    bool was_normalised = false;
  };

  void note_use(const Tensor& tensor, std::size_t user) {
    if (!tensor.defined()) return;
    if (const auto output = outputs_.find(tensor.storage()->id()); output != outputs_.end())
      parts_[output->second.layer].is_entangled = true;
    if (const auto holder = holders_.find(tensor.storage()->id()); holder != holders_.end() && holder->second != user)
      parts_[holder->second].is_entangled = true;
  }

  void note_normalised(const Tensor& x, std::size_t norm) {
    const auto found = outputs_.find(x.storage()->id());
    if (found == outputs_.end() || x.dim() < 2) {
      parts_[norm].is_entangled = true;
      return note_use(x, kNone);
    }
    // Any view of the whole output will do, if its dimension 1 is the layer's channels.
    Output& output = found->second;
    const bool fits = x.numel() == output.numel && x.spec().is_dense() && x.size(1) == output.channels &&
                      (output.channels == 1 || x.stride(1) == output.channel_stride);
    const bool is_first_use = !std::exchange(output.was_normalised, true);
    for (const auto& [own, other] : {std::pair(output.layer, norm), {norm, output.layer}}) {
      Part& part = parts_[own];
      part.is_entangled |= !fits || !is_first_use || (part.partner != kNone && part.partner != other);
      part.partner = other;
    }
  }

  std::vector<Part> parts_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<const void*, std::size_t> positions_{&memory_};

  // By the id of a storage.
  std::pmr::unordered_map<std::uint64_t, std::size_t> holders_{&memory_};
  std::pmr::unordered_map<std::uint64_t, Output> outputs_{&memory_};
};

template <class Run>
std::vector<FusionPair> trace(const nn::Module& model, const TensorTree& inputs) {
  const Autocast off{AutocastState{}};
  Run run(model);
  PairFinder finder(*run.model, model);
  finder.expose((*run.model)(inputs));
  return finder.pairs();
}

}  // namespace

std::vector<FusionPair> find_fusion_pairs(const nn::Module& model, const ExampleInputs& inputs) {
  const auto modules = const_cast<nn::Module&>(model).modules();
  if (std::none_of(modules.begin(), modules.end(),
                   [](const nn::Module* module) { return kind_of(*module) == Kind::norm; }))
    return {};
  try {
    return trace<DryRun>(model, inputs.placeholders(model));
  } catch (const Error&) {
    // The model reads values or relies on its hooks, so it has to run in earnest. Any other error comes again.
    return trace<TrialRun>(model, inputs.tensors(model));
  }
}

}  // namespace wick
