// How in-place writes change the history of a tensor, of its base and of the base's other views.
#include <wick/backward.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/ops/pointwise.h>
#include <wick/ops/reduction.h>

#include "node.h"

namespace wick::autograd {
namespace {

/// Where a view lies in its base, whatever ops led to it.
struct Region {
  Region(const TensorImpl& view, const TensorImpl& base) : spec(view.spec), offset(view.offset - base.offset) {}

  TensorSpec spec;
  std::int64_t offset;
};

void region_gradient(Backward& backward);

/// The region of a tensor that has the strides of the base.
constinit const Op kRegion{
    .name = "as_strided",
    .view = [](const OpCall& call) -> ViewSpec {
      const auto& region = call.attributes_as<Region>();
      return {region.spec, call.inputs[0].storage_offset() + region.offset};
    },
    .gradient = region_gradient,
};

/// The gradient of a base, given that of one region.
Tensor spread(const Tensor& grad, Region region, const TensorSpec& base) {
  for (std::size_t d = 0; d < region.spec.shape.size(); ++d) {
    if (region.spec.strides[d] == 0 && region.spec.shape[d] > 1) region.spec.shape[d] = 1;
  }
  Tensor whole(base);
  if (region.spec.numel() != base.numel()) whole.zero_();
  call_op(kRegion, {whole}, region).copy_(sum_to_size(grad, region.spec.shape));
  return whole;
}

void region_gradient(Backward& backward) {
  backward.set(0, spread(backward.grad(), backward.attributes_as<Region>(), backward.input_spec(0)));
}

/// A view's history, made anew from its base's.
class RegionNode final : public Node {
 public:
  RegionNode(const TensorImpl& view, const TensorImpl& base)
      : Node({base.history}), region_(view, base), base_(base.spec) {}

  void apply(Step& step) override { step.results[0].value = spread(step.grads[0], region_, base_); }

 private:
  Region region_;
  TensorSpec base_;
};

/// A base of which one region was overwritten. Its edges lead to the base before, and to the region's new values.
class OverwriteNode final : public Node {
 public:
  OverwriteNode(const Region& region, const Edge& before, const Edge& values)
      : Node({before, values}), region_(region) {}

  void apply(Step& step) override {
    const TensorSpec& base = outputs[0].spec;
    Tensor whole = std::move(step.grads[0]);
    const bool is_reusable = !is_grad_enabled() && TensorImpl::is_exclusive(whole);
    // A loop that fills a tensor piece by piece would otherwise copy all of it for each piece.
    if (!is_reusable || !whole.spec().same_layout(base)) whole = Tensor(base).copy_(whole);
    const Tensor part = call_op(kRegion, {whole}, region_);
    const bool keeps_rest = step.needs[0] && region_.spec.numel() != base.numel();
    if (step.needs[1]) step.results[1].value = keeps_rest ? part.clone() : part;
    if (!keeps_rest) return;
    part.zero_();
    step.results[0].value = std::move(whole);
  }

 private:
  Region region_;
};

/// Gives a tensor a new history, to which a retained gradient moves too.
void replace_history(TensorImpl& tensor, const Edge& history) {
  if (tensor.history.node) tensor.history.node->outputs[tensor.history.output].retained.reset();
  history.node->outputs[history.output].retained = tensor.gradient;
  tensor.history = history;
  tensor.requires_grad = true;
}

}  // namespace

Edge edge_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  TensorImpl& impl = TensorImpl::of(tensor);
  if (impl.is_stale()) {
    const TensorImpl& base = TensorImpl::of(impl.base);
    const auto node = std::make_shared<RegionNode>(impl, base);
    node->outputs.push_back({impl.spec});
    replace_history(impl, {node, 0});
    impl.rewrites = base.rewrites;
  }
  return impl.requires_grad ? impl.history : Edge{};
}

void check_rewritable(std::string_view op, const Tensor& destination) {
  const Tensor& owner = destination.base().defined() ? destination.base() : destination;
  check(!owner.requires_grad() || !owner.is_leaf(),
        "{}: cannot overwrite a leaf tensor that requires gradients, or a view of one; do it inside a NoGrad scope",
        op);
  check(!TensorImpl::of(destination).is_cut_off,
        "{}: cannot overwrite a view that was taken inside a NoGrad scope; take it and write to it in the same scope",
        op);
  check(!owner.spec().is_expanded(), "{}: cannot record a write to a view of an expanded tensor; clone() it first", op);
}

void rewrite_history(const Tensor& destination, const Edge& history) {
  TensorImpl& impl = TensorImpl::of(destination);
  replace_history(impl, history);
  if (!impl.base.defined() || impl.base.storage() != impl.storage) {
    ++impl.rewrites;
    return;
  }
  TensorImpl& base = TensorImpl::of(impl.base);
  const auto node = std::make_shared<OverwriteNode>(Region(impl, base), edge_of(impl.base), history);
  node->outputs.push_back({base.spec});
  replace_history(base, {node, 0});
  impl.rewrites = ++base.rewrites;
}

}  // namespace wick::autograd
