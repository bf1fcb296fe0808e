// The CPU quota of a Linux control group.

#pragma once

#include <optional>
#include <string>

namespace ixform::internal {

// The tightest quota of this process's group and those above it, in cores, rounded up. `root` is
// put before "/proc" and "/sys".
std::optional<int> CoreQuota(const std::string& root = "");

}  // namespace ixform::internal
