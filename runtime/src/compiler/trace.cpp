#include "trace.h"

#include <wick/dispatch.h>
#include <wick/flop_counter.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/scope.h>

#include <algorithm>
#include <unordered_map>

#include "../execute.h"
#include "../ops/copy.h"

namespace wick::compiler {
namespace {

/// Unwinds the traced function once it has done something that a replay could not.
class GiveUp : public Error {
 public:
  using Error::Error;
};

class Tracer final : public Mode {
 public:
  explicit Tracer(Trace& trace) : Mode({.watches_scopes = true}), trace_(trace), graph_(trace.graph) {}

  Tensor add_input(const Tensor& example) {
    if (!example.defined()) {
      graph_.inputs.emplace_back();
      return {};
    }
    Tensor input = Tensor::placeholder(example.spec());
    bind(input, Buffer::Kind::input);
    graph_.inputs.push_back(value_of(input));
    return input;
  }

  void add_output(const Tensor& result) {
    if (!result.defined()) give_up("it returns an undefined tensor");
    Value value = read(result);
    // An output needs memory of its own: it must not alias an input, a constant or another output.
    if (graph_.buffers[value.buffer].kind != Buffer::Kind::temporary || !graph_.fills_buffer(value)) {
      const TensorSpec spec = result.spec().packed();
      const Value copy{add_buffer(Buffer::Kind::temporary, spec.device, spec.extent_bytes()), spec};
      add_copy(value, copy);
      value = copy;
    }
    graph_.buffers[value.buffer].kind = Buffer::Kind::output;
    graph_.outputs.push_back(value);
  }

  /// Once the function's results are gone, a traced tensor that still lives was stored somewhere, unfilled.
  void check_nothing_escaped() {
    for (const auto& [id, binding] : bindings_) {
      if (is_traced(binding) && !binding.storage.expired()) give_up("it keeps a tensor that it computed for later");
    }
  }

 protected:
  OpOutputs handle(const OpCall& call) override {
    if (call.op.view != nullptr) return dispatch(call);
    if (call.op.random) give_up(fmt::format("it draws random numbers ({})", call.op.name));
    const OutputSpecs specs = infer_outputs(call);
    if (call.op.decompose != nullptr && !has_kernel(call, specs)) return decompose(call);
    for (const Tensor& destination : call.destinations) check_writable(destination);
    return needs_recording(call) ? record(call, specs) : fold(call);
  }

  void on_access(const Tensor& tensor, Access access) override {
    const Binding* binding = find(tensor);
    if (binding != nullptr && is_traced(*binding)) give_up("it reads a value that depends on its input");
    if (access == Access::read) return depend_on(tensor);
    check_writable(tensor);
    if (binding != nullptr) give_up("it writes to the memory of a tensor that it has already used");
  }

 private:
  /// What a storage currently stands for.
  struct Binding {
    std::weak_ptr<Storage> storage;
    int buffer = Value::kAbsent;
    bool was_read = false;
  };

  [[noreturn]] void give_up(const std::string& reason) {
    if (trace_.obstacle.empty()) trace_.obstacle = reason;  // holds even if the function catches the exception
    throw GiveUp(reason);
  }

  Binding* find(const Tensor& tensor) {
    const auto found = bindings_.find(tensor.storage()->id());
    return found == bindings_.end() ? nullptr : &found->second;
  }

  bool is_traced(const Binding& binding) const { return graph_.buffers[binding.buffer].kind != Buffer::Kind::constant; }
  bool is_from_outside(const Tensor& tensor) const { return tensor.storage()->id() < first_own_id_; }

  void check_writable(const Tensor& tensor) {
    const Binding* binding = find(tensor);
    if (binding != nullptr && graph_.buffers[binding->buffer].kind == Buffer::Kind::input)
      give_up("it overwrites its input");
    if (is_from_outside(tensor) || tensor.storage()->is_volatile())
      give_up("it changes a tensor that outlives the call");
  }

  void depend_on(const Tensor& tensor) {
    const auto& storage = tensor.storage();
    if (is_from_outside(tensor)) trace_.dependencies.push_back({storage, storage->version()});
    if (storage->is_volatile()) give_up("it uses a tensor whose memory can change without Wick's knowledge");
  }

  bool needs_recording(const OpCall& call) {
    if (call.in_place() && find(call.destinations[0]) != nullptr) return true;
    return std::any_of(call.inputs.begin(), call.inputs.end(), [&](const Tensor& input) {
      const Binding* binding = input.defined() ? find(input) : nullptr;
      return binding != nullptr && is_traced(*binding);
    });
  }

  OpOutputs fold(const OpCall& call) {
    if (call.in_place() && !call.destinations[0].has_data()) return record(call, infer_outputs(call));
    for (const Tensor& input : call.inputs) {
      if (input.defined()) depend_on(input);
    }
    return dispatch(call);
  }

  OpOutputs record(const OpCall& call, const OutputSpecs& specs) {
    Node node{.op = &call.op, .attributes = call.attributes};
    for (const Tensor& input : call.inputs) node.inputs.push_back(input.defined() ? read(input) : Value{});
    OpOutputs outputs;
    for (const TensorSpec& spec : specs) {
      outputs.push_back(call.in_place() ? call.destinations[outputs.size()] : Tensor::placeholder(spec));
      node.outputs.push_back(write(outputs.back()));
    }
    node.flops = formulas_.count(call, outputs);
    if (const Scope* scope = current_scope()) node.scope = scope->name;
    graph_.nodes.push_back(std::move(node));
    return outputs;
  }

  int add_buffer(Buffer::Kind kind, Device device, std::int64_t bytes) {
    graph_.buffers.push_back({kind, device, bytes});
    return static_cast<int>(graph_.buffers.size()) - 1;
  }

  Binding& bind(const Tensor& tensor, Buffer::Kind kind) {
    const auto& storage = tensor.storage();
    return bindings_[storage->id()] = {storage, add_buffer(kind, storage->device(), storage->bytes())};
  }

  Value value_of(const Tensor& tensor) { return {find(tensor)->buffer, tensor.spec(), tensor.storage_offset()}; }

  void add_copy(const Value& from, const Value& to) {
    graph_.nodes.push_back({.op = &kCopy, .attributes = to.spec, .inputs = {from}, .outputs = {to}});
  }

  Value read(const Tensor& tensor) {
    Binding* binding = find(tensor);
    if (binding == nullptr) {
      check(tensor.has_data() || tensor.numel() == 0, "cannot compile: a weight of shape {} has no data",
            tensor.shape());
      depend_on(tensor);
      binding = &bind(tensor, Buffer::Kind::constant);
      graph_.buffers.back().constant = tensor.storage();
    }
    binding->was_read = true;
    return value_of(tensor);
  }

  /// The value that a node writes in place of `tensor`, in a buffer that nothing has read.
  Value write(const Tensor& tensor) {
    const Binding* binding = find(tensor);
    if (binding != nullptr && !binding->was_read) return value_of(tensor);

    const Storage& storage = *tensor.storage();
    const bool is_partial = !tensor.spec().is_dense() || tensor.spec().extent_bytes() != storage.bytes();
    const bool keeps_rest = is_partial && (binding != nullptr || storage.version() > 0);
    const Tensor whole(tensor.storage(), TensorSpec::contiguous({storage.bytes() / size_of(tensor.dtype())},
                                                                tensor.dtype(), tensor.device()));
    const Value before = keeps_rest ? read(whole) : Value{};
    if (const Binding* old = find(tensor); old != nullptr && !is_traced(*old)) {
      // The graph must not own a storage that now stands for a traced value, or it would seem to have escaped.
      graph_.buffers[old->buffer].constant = execute({kCopy, {&whole, 1}, whole.spec()})[0].storage();
    }
    bind(tensor, Buffer::Kind::temporary);
    if (keeps_rest) add_copy(before, value_of(whole));
    return value_of(tensor);
  }

  Trace& trace_;
  Graph& graph_;
  FlopFormulas formulas_;
  std::unordered_map<std::uint64_t, Binding> bindings_;
  std::uint64_t first_own_id_ = Storage(Storage::Placeholder{}, 0, Device::meta()).id();
};

void record_call(Tracer& tracer, Graph& graph, const TensorFunction& function, const TensorTree& example) {
  std::vector<Tensor> inputs = example.leaves();
  for (Tensor& input : inputs) input = tracer.add_input(input);
  const TensorTree results = function(example.with_leaves(inputs));
  for (const Tensor& result : results.leaves()) tracer.add_output(result);
  graph.output_structure = results.with_leaves(std::vector<Tensor>(graph.outputs.size()));
}

}  // namespace

Trace trace(const TensorFunction& function, const TensorTree& example) {
  Trace result;
  try {
    const NoGrad no_grad;
    Tracer tracer(result);
    record_call(tracer, result.graph, function, example);
    tracer.check_nothing_escaped();
  } catch (...) {
    if (result.obstacle.empty()) throw;
  }
  return result;
}

}  // namespace wick::compiler
