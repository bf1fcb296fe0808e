// The one way to try again.

#pragma once

#include "absl/status/statusor.h"

namespace ixform::internal {

inline constexpr int kUsualAttempts = 5;

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <class T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Calls `attempt` again while it fails with `code`, and returns its last status or result. Aborted
// says that an object changed under the work. An attempt that must back off starts with a Sleep.
auto Retry(auto&& attempt, int most = kUsualAttempts,
           absl::StatusCode code = absl::StatusCode::kAborted) {
  for (int count = 1;; ++count) {
    auto result = attempt();
    if (StatusOf(result).code() != code || count >= most) return result;
  }
}

}  // namespace ixform::internal
