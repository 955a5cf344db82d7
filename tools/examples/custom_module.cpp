// Defines a module, prints it, and shows the one kernel that the compiler makes of it.
#include <wick/wick.h>

#include <iostream>

namespace nn = wick::nn;

struct Block : nn::ModuleBase<Block> {
  nn::Conv2d conv{16, 16, 3, {.padding = 1, .bias = false}};
  nn::BatchNorm2d bn{16};

  wick::Tensor forward(const wick::Tensor& x) { return wick::relu(bn(conv(x)) + x); }

  void members(nn::Members& members) override {
    members.child("conv", conv);
    members.child("bn", bn);
  }
};

int main() {
  auto block = std::make_shared<Block>();
  block->eval();
  std::cout << *block << '\n';

  const wick::InferenceMode inference;
  nn::Compiled compiled(block);
  const wick::Tensor x = wick::randn({1, 16, 32, 32}).contiguous(wick::MemoryFormat::channels_last);
  const auto plan = compiled.plan_for(x);
  for (const wick::PlanStep& step : plan->steps()) std::cout << step.ops << '\n';
}
