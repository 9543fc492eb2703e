// A parallel loop over all cores that this process may use.
#pragma once

#include <cstddef>
#include <functional>

namespace warpsight {

size_t usable_cores();

// Calls `body` with 0 to count-1. If any call throws, the rest are dropped and the lowest index's exception is
// thrown here, so that the same input gives the same message.
void parallel_for(size_t count, const std::function<void(size_t)>& body, size_t max_threads = usable_cores());

}  // namespace warpsight
