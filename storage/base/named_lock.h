// Keeps this process's threads apart by a name, where a store has no lock of its own.

#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace ixform::internal {

// Runs `work` once no other thread runs any under `name`. The wait can be interrupted, and a forked
// child finds every name free.
absl::Status HoldName(const std::string& name, absl::FunctionRef<absl::Status()> work);

}  // namespace ixform::internal
