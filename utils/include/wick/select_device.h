#pragma once

#include <wick/device.h>

#include <string_view>
#include <vector>

namespace wick {

/// The devices that a user typed, in any case, spacing, brackets or quotes: "cpu", "cuda:1", "0,1", "[0, 1]", or a
/// registered back end's "name:index". "" and "none" give the first GPU, and each "-1" the idlest one with a fifth of
/// its memory free; without one they give the CPU. An absent or repeated device is an error that lists those present.
WICK_API std::vector<Device> select_devices(std::string_view spec = "");

inline Device select_device(std::string_view spec = "") { return select_devices(spec).front(); }
inline Device select_device(int gpu) { return select_device(std::to_string(gpu)); }

}  // namespace wick
