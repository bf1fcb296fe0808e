// The one way to wait for what cannot signal, such as another process. The thread lends out its
// core meanwhile, and an interrupt ends the wait.

#pragma once

#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace ixform::internal {

using Seconds = std::chrono::duration<double>;

absl::Status Sleep(Seconds time);

// Asks `is_ready` at once, and then after pauses that double up to `longest_pause`. Returns false
// if `limit` passes first.
absl::StatusOr<bool> WaitUntil(absl::FunctionRef<absl::StatusOr<bool>()> is_ready,
                               Seconds longest_pause, Seconds limit = Seconds::max());

}  // namespace ixform::internal
