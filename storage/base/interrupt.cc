#include "ixform/storage/interrupt.h"

#include <utility>

#include "ixform/storage/base/job.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

InterruptScope::InterruptScope(std::function<absl::Status()> poll)
    : poll_(std::move(poll)),
      next_poll_(std::chrono::steady_clock::now() + internal::kPollInterval),
      outer_(std::exchange(internal::ThisThread().scope, this)) {}

InterruptScope::~InterruptScope() { internal::ThisThread().scope = outer_; }

absl::Status InterruptScope::Check() {
  const internal::ThreadState& thread = internal::ThisThread();
  for (InterruptScope* scope = thread.scope; scope != nullptr; scope = scope->outer_) {
    if (const auto now = std::chrono::steady_clock::now();
        scope->status_.ok() && now >= scope->next_poll_) {
      // A poll may itself read, and must not be called again from there.
      scope->next_poll_ = std::chrono::steady_clock::time_point::max();
      scope->status_ = internal::NoThrow(scope->poll_);
      scope->next_poll_ = std::chrono::steady_clock::now() + internal::kPollInterval;
    }
    IXFORM_RETURN_IF_ERROR(scope->status_);
  }
  const bool stop = thread.job != nullptr && thread.job->ShouldStop();
  return stop ? absl::CancelledError("the operation was cancelled") : absl::OkStatus();
}

}  // namespace ixform
