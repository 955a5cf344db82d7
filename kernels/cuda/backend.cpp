#include <wick/internal/check.h>

#include "context.h"
#include "cublas.h"
#include "cudnn_graph.h"
#include "device_status.h"
#include "kernels.h"
#include "memory.h"
#include "nccl_transport.h"
#include "recording.h"
#include "status.h"

namespace wick::cuda {
namespace {

constexpr std::array kArchitectures{WICK_CUDA_ARCHITECTURES};

std::vector<std::unique_ptr<Allocator>> memory_of_each_gpu() {
  int count = 0;
  WICK_CUDA(cudaGetDeviceCount, &count);
  const int oldest = *std::min_element(kArchitectures.begin(), kArchitectures.end());
  std::vector<std::unique_ptr<Allocator>> allocators;
  for (int device = 0; device < std::min(count, kMaxDevices); ++device) {
    const int architecture = architecture_of(device);
    check(architecture >= oldest,
          "GPU {} is an sm_{} but the CUDA plug-in was built for sm_{} and later; build it with "
          "-Dgpu_architectures={}, or hide that GPU with CUDA_VISIBLE_DEVICES",
          device, architecture, oldest, architecture);
    allocators.push_back(std::make_unique<DeviceMemory>(device));
  }
  return allocators;
}

std::string cuda_version(cudaError_t (*query)(int*)) {
  int version = 0;
  require(query(&version), "version query");
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

class CudaBackend final : public Plugin {
 public:
  CudaBackend() : Plugin(std::string(kBackendName), memory_of_each_gpu()) {
    for (const auto add :
         {add_attention_kernels, add_convolution_kernels, add_copy_kernel, add_indexing_kernels, add_pointwise_kernels,
          add_pooling_kernels, add_product_kernels, add_random_kernels, add_reduction_kernels, add_resample_kernel,
          add_row_kernels, add_scan_kernels, add_sorting_kernel, add_update_kernels, add_vision_kernels}) {
      add(*this);
    }
    for (int device = 0; device < device_count(); ++device) has_bf16_ = has_bf16_ && architecture_of(device) >= 80;
  }

  const ListKernels* list_kernels() const override { return &cuda::list_kernels(); }
  bool has_fast_bf16() const override { return has_bf16_; }
  void synchronize(int index) const override { wait_for_device(index); }
  DeviceStatus status(int index) const override { return status_of(index); }

  Queue current_queue(int index) const override {
    const StreamState& stream = StreamState::current(index);
    return {stream.handle(), stream.id()};
  }

  std::unique_ptr<Recording> record(int index, const std::function<void(void*)>& work) const override {
    return capture(index, work);
  }

  std::vector<std::pair<std::string, std::string>> describe() const override {
    std::string built_for;
    for (const int architecture : kArchitectures)
      built_for += fmt::format("{}sm_{}", built_for.empty() ? "" : " ", architecture);
    return {{"driver", cuda_version(cudaDriverGetVersion)},
            {"runtime", cuda_version(cudaRuntimeGetVersion)},
            {"cudnn", cudnn_version()},
            {"cublaslt", cublas_version()},
            {"built_for", built_for}};
  }

  std::shared_ptr<StreamImpl> make_stream(Device device, std::optional<void*> external) const override {
    return external ? StreamState::wrap(device.index(), static_cast<cudaStream_t>(*external))
                    : StreamState::create(device.index());
  }

  std::shared_ptr<StreamImpl> current_stream(Device device) const override {
    return StreamState::current(device.index()).shared_from_this();
  }

  CachingAllocator& pinned_allocator() const override { return pinned_; }

  bool is_pinned(const void* address) const override {
    const DeviceScope scope(any_device_in_use());
    cudaPointerAttributes attributes{};
    WICK_CUDA(cudaPointerGetAttributes, &attributes, address);
    return attributes.type == cudaMemoryTypeHost;
  }

  void copy_async(const Tensor& destination, const Tensor& source) const override {
    copy_without_waiting(destination, source);
  }

  std::unique_ptr<distributed::Transport> make_transport(Device device,
                                                         distributed::ProcessGroup& group) const override {
    return make_nccl_transport(device, group);
  }

 private:
  mutable CachingAllocator pinned_{make_pinned_allocator()};
  bool has_bf16_ = true;
};

}  // namespace
}  // namespace wick::cuda

void wick_register_cuda_backend() { wick::register_backend(std::make_unique<wick::cuda::CudaBackend>()); }
