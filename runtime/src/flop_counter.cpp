#include <wick/flop_counter.h>

namespace wick {

double FlopCounterMode::total_flops() const {
  double total = 0;
  for (const auto& [op, flops] : flops_by_op_) total += flops;
  return total;
}

OpOutputs FlopCounterMode::handle(const OpCall& call) {
  if (call.op.flops == nullptr) return call.op.decompose != nullptr ? decompose(call) : dispatch(call);
  OpOutputs outputs = dispatch(call);
  flops_by_op_[std::string(call.op.name)] += call.op.flops(call, outputs);
  return outputs;
}

}  // namespace wick
