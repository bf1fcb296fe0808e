#include "ixform/storage/future.h"

#include "ixform/storage/base/task.h"
#include "ixform/storage/base/wait.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

bool FutureBase::ready() const { return task_->WaitFor({}).has_value(); }

bool FutureBase::WaitFor(std::chrono::nanoseconds timeout) const {
  const auto has_ended = [&](auto time) { return task_->WaitFor(time).has_value(); };
  return Await(has_ended, timeout).value_or(false) || ready();
}

void FutureBase::Cancel() const { task_->Cancel(); }

absl::Status FutureBase::WaitForStatus() const {
  std::optional<absl::Status> status;
  const auto has_ended = [&](auto time) { return (status = task_->WaitFor(time)).has_value(); };
  IXFORM_RETURN_IF_ERROR(Await(has_ended).status());
  task_->MarkAsHeard();
  return status.value_or(absl::OkStatus());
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
