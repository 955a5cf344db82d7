#include <wick/autograd.h>
#include <wick/internal/check.h>
#include <wick/nn/distributed.h>
#include <wick/ops/pointwise.h>

#include "buckets.h"

namespace wick::nn {
namespace {

using distributed::ProcessGroup;
using distributed::ReduceOp;

std::vector<Tensor> buffers_of(const Module& module) {
  std::vector<Tensor> buffers;
  for (const auto& [name, buffer] : module.named_buffers()) buffers.push_back(buffer);
  return buffers;
}

/// Ranks whose messages differed in length or meaning would hang, or mix up their weights.
void check_same_on_all_ranks(ProcessGroup& group, std::span<const Tensor> tensors) {
  std::string layouts;
  std::int64_t elements = 0;
  for (const Tensor& own : tensors) {
    layouts += fmt::format("{}{}{}{}", own.dtype(), own.shape(), own.spec().packed().strides, own.device().is_cpu());
    elements += own.numel();
  }
  const std::vector<std::int64_t> summary{std::ssize(tensors), elements,
                                          static_cast<std::int64_t>(std::hash<std::string>()(layouts))};
  const Tensor all = group.all_gather(tensor(summary, Device::cpu()));
  const auto first = all[0].to_vector<std::int64_t>();
  for (int rank = 1; rank < group.world_size(); ++rank) {
    const auto other = all[rank].to_vector<std::int64_t>();
    check(other == first,
          "DistributedDataParallel: the models of ranks 0 and {} differ in shapes, dtypes, kinds of device or what is "
          "frozen: {} tensors with {} values, and {} with {}",
          rank, first[0], first[1], other[0], other[1]);
  }
}

void broadcast_from_first(const DistributedOptions& options, std::span<const Tensor> tensors) {
  const NoGrad no_grad;
  for (const Bucket& bucket : make_buckets(tensors, options.bucket_bytes)) {
    const Tensor message = bucket.new_message();
    for (const Bucket::Member& member : bucket.members) {
      if (options.group->rank() == 0) member.in(message).copy_(tensors[member.index]);
    }
    options.group->broadcast(message);
    for (const Bucket::Member& member : bucket.members) {
      if (options.group->rank() != 0) tensors[member.index].copy_(member.in(message));
    }
  }
}

}  // namespace

/// Sends the buckets in a fixed order, each once it and those before it are full. The end of the pass sends the rest,
/// with zeros for what is missing, so unused parameters need no search of the graph.
class DistributedDataParallel::Reducer : public std::enable_shared_from_this<Reducer> {
 public:
  explicit Reducer(DistributedOptions options) : options(std::move(options)) {}
  ~Reducer() { unhook(); }
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;

  /// Follows the module if its tensors were replaced, converted, frozen or thawed since the last call.
  void before_forward(const Module& module) {
    is_armed_ = pauses == 0;
    std::vector<Tensor> trainable = module.parameters();
    std::erase_if(trainable, [](const Tensor& parameter) { return !parameter.requires_grad(); });
    std::reverse(trainable.begin(), trainable.end());  // as backward is likely to reach them
    if (!is_watching(trainable)) watch(std::move(trainable));
    if (options.broadcast_buffers) buffers_ = buffers_of(module);
    buffer_states_.resize(buffers_.size());
  }

  /// Another forward pass may have been differentiated since this one, and have disarmed the parameters.
  void after_forward(const Tensor& output) {
    if (pauses > 0 || !output.defined() || output.is_leaf()) return;
    output.register_hook([self = weak_from_this()](const Tensor& /*gradient*/) {
      if (const auto reducer = self.lock()) reducer->current_pass();
      return Tensor();
    });
  }

  DistributedOptions options;
  int pauses = 0;

 private:
  /// Owned by the backward pass, so that it is forgotten if that throws.
  struct Pass {
    std::vector<Tensor> messages;
    std::vector<std::size_t> missing;  ///< by bucket
    std::vector<bool> is_packed;       ///< by parameter
    std::vector<distributed::Wait> sent{};
  };

  bool is_watching(const std::vector<Tensor>& parameters) const {
    if (parameters.size() != parameters_.size()) return false;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].identity() != parameters_[i].identity() || parameters[i].spec().packed() != member(i).spec)
        return false;
    }
    return true;
  }

  void watch(std::vector<Tensor> parameters) {
    unhook();
    parameters_ = std::move(parameters);
    buckets_ = make_buckets(parameters_, options.bucket_bytes);
    places_.resize(parameters_.size());
    for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      for (std::size_t i = 0; i < buckets_[bucket].members.size(); ++i)
        places_[buckets_[bucket].members[i].index] = {bucket, i};
    }
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      hooks_.push_back(parameters_[i].register_post_accumulate_grad_hook([this, i] { on_gradient(i); }));
    is_agreed_ = false;
  }

  void unhook() {
    for (const HookHandle& hook : std::exchange(hooks_, {})) hook.remove();
  }

  const Bucket::Member& member(std::size_t parameter) const {
    return buckets_[places_[parameter].first].members[places_[parameter].second];
  }

  /// Null if this backward pass is not to be averaged.
  std::shared_ptr<Pass> current_pass() {
    if (pauses > 0 || !pass_.expired()) return pass_.lock();
    auto pass = std::make_shared<Pass>(
        Pass{.messages = std::vector<Tensor>(buckets_.size()), .is_packed = std::vector<bool>(parameters_.size())});
    for (const Bucket& bucket : buckets_) pass->missing.push_back(bucket.members.size());
    if (!autograd::queue_callback([self = shared_from_this(), pass] { self->finish(*pass); })) return nullptr;
    if (!is_agreed_) check_same_on_all_ranks(*options.group, parameters_);
    is_agreed_ = true;
    pass_ = pass;
    return pass;
  }

  void on_gradient(std::size_t parameter) {
    const std::shared_ptr<Pass> pass = is_armed_ ? current_pass() : pass_.lock();
    if (!pass) return;
    check(!pass->is_packed[parameter],
          "DistributedDataParallel: a backward pass within another reached a parameter that was already sent; use "
          "autograd::checkpoint for that");
    pack(*pass, parameter);
    options.group->progress();
  }

  void pack(Pass& pass, std::size_t parameter) const {
    const NoGrad no_grad;
    const std::size_t bucket = places_[parameter].first;
    if (!pass.messages[bucket].defined()) pass.messages[bucket] = buckets_[bucket].new_message();
    const Tensor slot = member(parameter).in(pass.messages[bucket]);
    const Tensor gradient = parameters_[parameter].grad();
    // Dividing first keeps a sum of f16 from overflowing.
    gradient.defined() ? slot.copy_(gradient) *= 1.0 / options.group->world_size() : slot.zero_();
    // The slot replaces the gradient now, so that the next one finds its memory in the cache.
    if (gradient.defined()) parameters_[parameter].set_grad(slot);
    pass.is_packed[parameter] = true;
    --pass.missing[bucket];
    while (pass.sent.size() < buckets_.size() && pass.missing[pass.sent.size()] == 0)
      pass.sent.push_back(options.group->start_all_reduce(pass.messages[pass.sent.size()]));
  }

  void finish(Pass& pass) {
    is_armed_ = false;
    std::vector<std::int32_t> news;  // which parameters have a gradient, then which buffers have changed
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      news.push_back(parameters_[i].grad().defined() ? 1 : 0);
      if (!pass.is_packed[i]) pack(pass, i);
    }
    for (std::size_t i = 0; i < buffers_.size(); ++i)
      news.push_back(state_of(buffers_[i]) != buffer_states_[i] ? 1 : 0);
    news = options.group->all_reduce(tensor(news, Device::cpu()), ReduceOp::max).to_vector<std::int32_t>();

    for (const distributed::Wait& wait : pass.sent) wait();
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (news[i] != 0) parameters_[i].set_grad(member(i).in(pass.messages[places_[i].first]));
    }
    std::vector<Tensor> changed;
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      if (news[parameters_.size() + i] != 0) changed.push_back(buffers_[i]);
    }
    broadcast_from_first(options, changed);
    std::transform(buffers_.begin(), buffers_.end(), buffer_states_.begin(), state_of);
  }

  using State = std::pair<std::uint64_t, std::uint64_t>;
  static State state_of(const Tensor& buffer) { return {buffer.storage()->id(), buffer.storage()->version()}; }

  std::vector<Tensor> parameters_;
  std::vector<Bucket> buckets_;
  std::vector<std::pair<std::size_t, std::size_t>> places_;  ///< each parameter's bucket, and its position there
  std::vector<HookHandle> hooks_;
  std::vector<Tensor> buffers_;
  std::vector<State> buffer_states_;  ///< when they were last in step
  std::weak_ptr<Pass> pass_;
  bool is_armed_ = false;
  bool is_agreed_ = false;
};

DistributedDataParallel::NoSync::NoSync(std::shared_ptr<Reducer> reducer) : reducer_(std::move(reducer)) {
  ++reducer_->pauses;
}

DistributedDataParallel::NoSync::~NoSync() { --reducer_->pauses; }

DistributedDataParallel::DistributedDataParallel(std::shared_ptr<Module> module, const DistributedOptions& options)
    : ModuleBase(std::move(module)), reducer_(std::make_shared<Reducer>(options)) {
  check(options.group != nullptr && options.bucket_bytes > 0,
        "DistributedDataParallel: needs a group, and buckets of a positive size");
  if (options.group->world_size() == 1) return;
  std::vector<Tensor> state = parameters();
  for (const Tensor& buffer : buffers_of(*this)) state.push_back(buffer);
  check_same_on_all_ranks(*options.group, state);
  broadcast_from_first(options, state);
}

DistributedDataParallel::DistributedDataParallel(const DistributedDataParallel& other)
    : ModuleBase(other), reducer_(std::make_shared<Reducer>(other.reducer_->options)) {}

TensorTree DistributedDataParallel::forward(const TensorTree& inputs) {
  if (!is_grad_enabled() || reducer_->options.group->world_size() == 1) return (*module())(inputs);
  reducer_->before_forward(*module());
  TensorTree outputs = (*module())(inputs);
  for (const Tensor& output : outputs.leaves()) reducer_->after_forward(output);
  return outputs;
}

}  // namespace wick::nn
