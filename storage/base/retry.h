// The one way to try again.

#pragma once

#include "absl/status/statusor.h"

namespace ixform::internal {

inline constexpr int kUsualAttempts = 5;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Calls `attempt` again while it fails with a status that `is_worth_repeating`, and returns its
// last status or result. An attempt that must back off starts with a Sleep.
auto RetryWhile(auto&& attempt, auto&& is_worth_repeating) {
  while (true) {
    auto result = attempt();
    if (StatusOf(result).ok() || !is_worth_repeating(StatusOf(result))) return result;
  }
}

// Up to `most` attempts, while they fail with `code`. Aborted says that an object changed under
// the work.
auto Retry(auto&& attempt, int most = kUsualAttempts,
           absl::StatusCode code = absl::StatusCode::kAborted) {
  return RetryWhile(
      attempt, [&](const absl::Status& status) { return status.code() == code && --most > 0; });
}

}  // namespace ixform::internal
