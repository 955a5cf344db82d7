#pragma once

#include <functional>

namespace wick {

/// Runs `task` on a background thread, from a pool of at least `pool_size`.
void schedule_in_pool(int pool_size, std::function<void()> task);

/// Abandons the pool, whose threads a forked child does not have. Only while no other thread uses it.
void forget_pool();

}  // namespace wick
