// The ways to wait. The thread lends out its core meanwhile, and an interrupt ends the wait.

#pragma once

#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace ixform::internal {

using Seconds = std::chrono::duration<double>;

// For what can signal. `wait_for` blocks for at most the time that it is given, and says whether
// the wait is over. Returns false if `limit` passes first.
absl::StatusOr<bool> Await(absl::FunctionRef<bool(std::chrono::nanoseconds)> wait_for,
                           Seconds limit = Seconds::max());

absl::Status Sleep(Seconds time);

// For what cannot, such as another process. It asks `is_ready` at once, and then after pauses that
// double up to `longest_pause`. Returns false if `limit` passes first.
absl::StatusOr<bool> WaitUntil(absl::FunctionRef<absl::StatusOr<bool>()> is_ready,
                               Seconds longest_pause, Seconds limit = Seconds::max());

}  // namespace ixform::internal
