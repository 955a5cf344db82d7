#include <wick/cpu.h>

#include "kernels.h"
#include "loops.h"

namespace wick {
namespace {

std::vector<std::unique_ptr<Allocator>> one_host_allocator() {
  std::vector<std::unique_ptr<Allocator>> allocators;
  allocators.push_back(make_host_allocator());
  return allocators;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend() : Backend("cpu", one_host_allocator()) {
    using namespace cpu;
    for (const auto add :
         {add_attention_kernels, add_copy_kernels, add_grid_sample_kernel, add_indexing_kernels, add_pointwise_kernels,
          add_pooling_kernels, add_product_kernels, add_random_kernels, add_reduction_kernels, add_resample_kernel,
          add_row_kernels, add_sorting_kernel, add_statistics_kernels, add_transposed_kernel, add_update_kernels,
          add_vision_kernels, add_weight_gradient_kernels}) {
      add(*this);
    }
  }

  const ListKernels* list_kernels() const override { return &cpu::kListKernels; }
  bool has_fast_bf16() const override { return cpu::pair_loops() != nullptr; }

  std::vector<std::pair<std::string, std::string>> describe() const override {
    std::string available;
    for (const std::string_view isa : cpu::available_isas()) available.append(available.empty() ? "" : " ").append(isa);
    return {{"isa", std::string(cpu::current_isa())}, {"available_isas", available}, {"eigen", WICK_EIGEN_VERSION}};
  }
};

}  // namespace

void register_builtin_backends() { register_backend(std::make_unique<CpuBackend>()); }

}  // namespace wick
