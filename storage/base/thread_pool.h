// Threads that are started when needed, and end when they have been idle for a while.

#pragma once

#include <functional>

namespace ixform::internal {

// Runs `work`, which must not throw, on a thread of its own. False if the system refuses a thread.
bool RunOnPool(std::function<void()> work);

}  // namespace ixform::internal
