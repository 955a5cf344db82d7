#pragma once

#include <wick/export.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace wick {

/// Where a tensor lives: a back end and an index among its devices. The default is the CPU.
class WICK_API Device {
 public:
  constexpr Device() = default;

  /// Parses "cpu", "meta" or a registered back end's "name" or "name:index".
  explicit Device(std::string_view name);

  static constexpr Device cpu() { return {}; }

  /// An error that lists the devices if there is no such GPU.
  static Device cuda(int index = 0) { return Device("cuda:" + std::to_string(index)); }

  /// The device of tensors that have shapes but no data.
  static constexpr Device meta() { return {kMeta, 0}; }

  constexpr bool is_cpu() const { return backend_ == 0; }
  constexpr bool is_meta() const { return backend_ == kMeta; }

  /// The back end's position in the registry.
  constexpr int backend_id() const { return backend_; }
  constexpr int index() const { return index_; }

  constexpr bool operator==(const Device&) const = default;

 private:
  static constexpr int kMeta = -1;

  constexpr Device(int backend, int index)
      : backend_(static_cast<std::int16_t>(backend)), index_(static_cast<std::int16_t>(index)) {}

  std::int16_t backend_ = 0;
  std::int16_t index_ = 0;
};

WICK_API std::string to_string(Device device);

/// The device on which this thread's factories and new modules put tensors when told none.
WICK_API Device default_device();

/// Changes `default_device()` for a scope. Under `Device::meta()` a model is built without any weights.
class WICK_API DefaultDevice {
 public:
  explicit DefaultDevice(Device device);
  ~DefaultDevice();
  DefaultDevice(const DefaultDevice&) = delete;
  DefaultDevice& operator=(const DefaultDevice&) = delete;

 private:
  Device outer_;
};

}  // namespace wick
