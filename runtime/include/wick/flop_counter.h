#pragma once

#include <wick/dispatch.h>

#include <map>
#include <string>

namespace wick {

/// Counts the floating-point operations of the ops that this thread runs while it lives, from shapes alone.
class WICK_API FlopCounterMode : public Mode {
 public:
  double total_flops() const;
  const std::map<std::string, double>& flops_by_op() const { return flops_by_op_; }

 protected:
  OpOutputs handle(const OpCall& call) override;

 private:
  std::map<std::string, double> flops_by_op_;
};

}  // namespace wick
