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
  if (InterruptScope* scope = thread.scope) {
    if (const auto now = std::chrono::steady_clock::now();
        scope->status_.ok() && now >= scope->next_poll_) {
      scope->next_poll_ = now + internal::kPollInterval;
      scope->status_ = internal::NoThrow(scope->poll_);
    }
    IXFORM_RETURN_IF_ERROR(scope->status_);
  }
  const bool stop = thread.job != nullptr && thread.job->ShouldStop();
  return stop ? absl::CancelledError("the operation was cancelled") : absl::OkStatus();
}

}  // namespace ixform
