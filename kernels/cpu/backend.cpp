#include <wick/cpu.h>

#include "kernels.h"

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
    cpu::add_copy_kernel(*this);
    cpu::add_pointwise_kernels(*this);
    cpu::add_reduction_kernels(*this);
    cpu::add_product_kernels(*this);
    cpu::add_pooling_kernels(*this);
    cpu::add_random_kernels(*this);
  }

  std::vector<std::pair<std::string, std::string>> describe() const override {
    std::string available;
    for (const std::string_view isa : cpu::available_isas()) available.append(available.empty() ? "" : " ").append(isa);
    return {{"isa", std::string(cpu::current_isa())}, {"available_isas", available}, {"eigen", WICK_EIGEN_VERSION}};
  }
};

}  // namespace

void register_builtin_backends() { register_backend(std::make_unique<CpuBackend>()); }

}  // namespace wick
