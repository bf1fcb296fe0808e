// Runs work on the caller's thread and on a shared pool. Calls may nest.

#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

// The cores that this process may use.
int CountCores();

// Calls `step` until it returns false or an error, on up to `width` threads at once. Threads in
// the enclosing calls count towards that width. Returns the first error, exceptions included.
absl::Status RunSteps(int width, absl::FunctionRef<absl::StatusOr<bool>()> step);

absl::Status ParallelFor(Index count, int width, absl::FunctionRef<absl::Status(Index)> body);

}  // namespace ixform::internal
