#include "ixform/storage/future.h"

#include <algorithm>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/task.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

bool FutureBase::ready() const { return task_->WaitFor({}).has_value(); }

bool FutureBase::WaitFor(std::chrono::nanoseconds timeout) const {
  const IoWait wait;
  for (; timeout.count() > 0 && InterruptScope::Check().ok(); timeout -= kPollInterval) {
    if (task_->WaitFor(std::min<std::chrono::nanoseconds>(timeout, kPollInterval))) return true;
  }
  return ready();
}

void FutureBase::Cancel() const { task_->Cancel(); }

absl::Status FutureBase::WaitForStatus() const {
  const IoWait wait;
  while (true) {
    if (const std::optional<absl::Status> status = task_->WaitFor(kPollInterval)) {
      task_->MarkAsHeard();
      return *status;
    }
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
  }
}

void FutureBase::OnStatus(std::function<void(const absl::Status&)> callback) const {
  task_->MarkAsHeard();
  task_->OnEnd(std::move(callback));
}

void FutureBase::internal_mark_as_heard() const { task_->MarkAsHeard(); }

void FutureBase::internal_watch(std::function<void(const absl::Status&)> callback) const {
  task_->OnEnd(std::move(callback));
}

}  // namespace ixform::internal
