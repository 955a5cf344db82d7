#pragma once

#include <wick/dispatch.h>
#include <wick/flop_formulas.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace wick {

/// An absent input has no dimensions.
using ShapeFormula = std::function<double(const std::vector<Shape>& inputs, const std::vector<Shape>& outputs)>;
using RawFormula = std::function<double(const OpCall&, const OpOutputs&)>;

/// Has counters that start from now on use `formula` for the op of this name. An empty one restores the op's own.
WICK_API void register_flop_formula(const std::string& op_name, RawFormula formula);
WICK_API void register_flop_formula(const std::string& op_name, ShapeFormula formula);

/// The formulas that are in force at its construction.
class WICK_API FlopFormulas {
 public:
  FlopFormulas();

  bool knows(const Op& op) const { return op.flops != nullptr || registered_.contains(op.name); }

  /// 0 for an op without a formula.
  double count(const OpCall& call, const OpOutputs& outputs) const;

 private:
  std::map<std::string, RawFormula, std::less<>> registered_;
};

/// Counts the floating-point operations of the ops that this thread runs while it lives, forward and backward. A
/// composite op without a formula counts as its parts.
class WICK_API FlopCounterMode : public Mode {
 public:
  using ByOp = std::map<std::string, double, std::less<>>;

  FlopCounterMode() : Mode({.watches_scopes = true}) {}

  double get_total_flops() const;

  /// By op, for "Global" and for each module with what it calls: "ResNet", "ResNet.layer1.0" and so on.
  const std::map<std::string, ByOp>& get_flop_counts() const { return counts_; }

  /// Lists the modules down to `depth`, in the order in which they were first counted.
  std::string get_table(int depth = 2) const;

  /// How often each op ran that has no formula, such as an activation. Views are left out.
  const std::map<std::string, std::int64_t, std::less<>>& uncounted_ops() const { return uncounted_; }

 protected:
  OpOutputs handle(const OpCall& call) override;

 private:
  void add_to_modules(const Scope* scope, const std::string& op, double flops);

  FlopFormulas formulas_;
  std::map<std::string, ByOp> counts_{{"Global", {}}};
  std::vector<std::string> modules_;
  std::map<std::string, std::int64_t, std::less<>> uncounted_;
};

}  // namespace wick
