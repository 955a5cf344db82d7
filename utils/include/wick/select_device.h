#pragma once

#include <wick/device.h>

#include <string_view>

namespace wick {

/// The device that a user typed, in any case or spacing: "cpu", a back end's "name:index", or a GPU's number. "" and
/// "none" give the first GPU, or else the CPU. An absent device is an error that lists those present.
WICK_API Device select_device(std::string_view spec = "");

}  // namespace wick
