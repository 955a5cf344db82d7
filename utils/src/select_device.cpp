#include <wick/backend.h>
#include <wick/select_device.h>

#include <cctype>
#include <string>

namespace wick {

Device select_device(std::string_view spec) {
  std::string name;
  for (const unsigned char c : spec) {
    if (std::isspace(c) == 0) name += static_cast<char>(std::tolower(c));
  }
  if (name.empty() || name == "none") {
    for (const Device device : available_devices()) {
      if (backend_of(device).name() == "cuda") return device;
    }
    return Device::cpu();
  }
  return Device(name.find_first_not_of("0123456789") == std::string::npos ? "cuda:" + name : name);
}

}  // namespace wick
