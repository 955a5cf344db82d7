#include "passes.h"

#include <wick/backend.h>

#include <algorithm>

namespace wick::compiler {
namespace {

/// Whether `consumer` is the only use of the one result of `producer`, and keeps its shape and dtype.
bool is_sole_consumer(const Graph& graph, const std::vector<Uses>& uses, const Node& producer, const Node& consumer) {
  const Value& result = producer.outputs[0];
  const TensorSpec& output = consumer.outputs[0].spec;
  const auto reads = std::count_if(consumer.inputs.begin(), consumer.inputs.end(),
                                   [&](const Value& input) { return input.same_view(result); });
  return producer.outputs.size() == 1 && graph.buffers[result.buffer].kind == Buffer::Kind::temporary &&
         uses[result.buffer].writers == 1 && uses[result.buffer].reads == reads && output.shape == result.spec.shape &&
         output.dtype == result.spec.dtype && output.device == result.spec.device;
}

Node with_epilogue(const Node& producer, const Node& consumer) {
  Node fused = producer;
  EpilogueStep step{consumer.op, consumer.attributes, {}};
  for (const Value& input : consumer.inputs) {
    const bool is_result = input.buffer == producer.outputs[0].buffer;
    step.operands.push_back(is_result ? EpilogueStep::kResult : static_cast<int>(fused.inputs.size()));
    if (!is_result) fused.inputs.push_back(input);
  }
  fused.epilogue.push_back(std::move(step));
  fused.outputs = consumer.outputs;
  return fused;
}

bool backend_accepts(const Graph& graph, const Node& node, int threads) {
  const NodeRequest prepared(graph, node, threads);
  const KernelEntry* entry = backend_of(prepared.device()).find_kernel(*node.op);
  return entry != nullptr && entry->accepts_epilogue != nullptr && entry->accepts_epilogue(prepared.request());
}

}  // namespace

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.buffers.size());
  for (const Value& output : graph.outputs) needed[output.buffer] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto matters = [&](const Value& output) { return needed[output.buffer] && output.spec.numel() > 0; };
    if (std::none_of(node->outputs.begin(), node->outputs.end(), matters)) {
      node->op = nullptr;
      continue;
    }
    for (const Value& input : node->inputs) {
      if (input.defined()) needed[input.buffer] = true;
    }
  }
  graph.erase_dropped_nodes();
}

void fuse_epilogues(Graph& graph, int threads) {
  const std::vector<Uses> uses = count_uses(graph);
  for (Node& consumer : graph.nodes) {
    if (!consumer.op->pointwise) continue;
    // The fused node takes the consumer's place, where all of its operands exist. Delaying the producer is safe, since
    // buffers never change once read; the latest producer is tried first, as it is delayed least.
    std::vector<int> producers;
    for (const Value& input : consumer.inputs) {
      if (uses[input.buffer].writers > 0) producers.push_back(uses[input.buffer].last_writer);
    }
    std::sort(producers.rbegin(), producers.rend());
    // Joining another pointwise op saves less than joining a product, which works in registers.
    std::stable_partition(producers.begin(), producers.end(),
                          [&](int index) { return !graph.nodes[index].op->pointwise; });
    for (const int index : producers) {
      Node& producer = graph.nodes[index];
      if (!is_sole_consumer(graph, uses, producer, consumer)) continue;
      Node fused = with_epilogue(producer, consumer);
      if (!backend_accepts(graph, fused, threads)) continue;
      consumer = std::move(fused);
      producer.op = nullptr;
      break;
    }
  }
  graph.erase_dropped_nodes();
}

}  // namespace wick::compiler
