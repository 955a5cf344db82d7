#include <fmt/chrono.h>
#include <wick/environment.h>
#include <wick/strip.h>

#include "narrowing.h"

namespace wick {

Checkpoint strip_optimizer(const std::filesystem::path& file, const std::filesystem::path& output,
                           const Checkpoint& updates) {
  Checkpoint checkpoint = Checkpoint::load(file);
  checkpoint.strip();
  checkpoint.put("date", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))));
  checkpoint.put("version", version());
  checkpoint.merge(updates);
  checkpoint.save(output.empty() ? file : output);
  return checkpoint;
}

NamedTensors convert_optimizer_state_dict_to_fp16(const NamedTensors& state) {
  // Each of these is under a root that divides the step; "grad_avg" is subtracted there.
  const auto is_delicate = [](std::string_view key) {
    return key.ends_with("_sq") || key.ends_with("square_avg") || key.ends_with("grad_avg") || key.ends_with(".step");
  };
  NamedTensors result;
  for (const auto& [key, tensor] : state) {
    bool halves = key.starts_with("state.") && tensor.dtype() == DType::f32 && !is_delicate(key);
    if (halves) {
      const double largest = largest_finite_magnitude(tensor);
      halves = largest == 0 || (largest >= kSmallestNormalF16 && largest <= kLargestF16);
    }
    result.set(key, halves ? tensor.detach().to(DType::f16) : tensor);
  }
  return result;
}

}  // namespace wick
