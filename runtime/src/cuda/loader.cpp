#include "loader.h"

#include <wick/internal/cuda_interface.h>
#include <wick/internal/shared_library.h>

#include <cstdlib>
#include <filesystem>

namespace wick::cuda {
namespace {

/// Asks the driver itself, since loading NVIDIA's libraries takes time and memory even if there is no GPU.
void require_gpu(void* driver) {
  constexpr int no_device = 100;
  int count = 0;
  int status = function_in<int(unsigned)>(driver, "cuInit")(0);
  if (status == 0) status = function_in<int(int*)>(driver, "cuDeviceGetCount")(&count);
  check(status == 0 || status == no_device, "the NVIDIA driver did not start (its error {}); see what nvidia-smi says",
        status);
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  check(count > 0, "the NVIDIA driver sees no GPU{}",
        visible != nullptr ? fmt::format(" with CUDA_VISIBLE_DEVICES='{:.100}'", visible) : "");
}

void load() {
  void* const driver = dlopen(kDriverLibrary, RTLD_NOW);
  check(driver != nullptr, "there is no NVIDIA driver ({} was not found)", kDriverLibrary);
  const std::filesystem::path path = plugin_path("libwick_cuda.so", "WICK_CUDA_PLUGIN");
  std::error_code ignored;
  check(std::filesystem::exists(path, ignored),
        "there is no CUDA plug-in at {}; build Wick with the CUDA toolkit and -Dcuda=enabled", path.string());
  require_gpu(driver);
  void* const plugin = dlopen(path.c_str(), RTLD_NOW);
  if (plugin == nullptr) fail("the CUDA plug-in did not load: {}", dlerror());
  function_in<void()>(plugin, "wick_register_cuda_backend")();
}

}  // namespace

const std::string& open_plugin() {
  static const std::string* const obstacle = [] {
    try {
      load();
      return new std::string;
    } catch (const Error& error) {
      return new std::string(error.what());
    }
  }();
  return *obstacle;
}

}  // namespace wick::cuda
