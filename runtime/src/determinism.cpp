#include <wick/determinism.h>

#include <atomic>

namespace wick {
namespace {

constinit std::atomic<bool> is_deterministic{false};

}  // namespace

void use_deterministic_algorithms(bool enabled) { is_deterministic = enabled; }
bool are_deterministic_algorithms_enabled() { return is_deterministic; }

}  // namespace wick
