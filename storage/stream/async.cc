#include "ixform/storage/async.h"

#include <utility>

#include "ixform/storage/base/task.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::AtExit;
using internal::Submit;
using internal::Task;

Future<Array> ReadAsync(View view) {
  // On the caller's thread, since malloc keeps freed memory apart for each thread that took it.
  absl::StatusOr<Array> array = internal::NoThrow([&] { return internal::AllocateResult(view); });
  auto read = [view = std::move(view), array = std::move(array)]() -> absl::StatusOr<Array> {
    IXFORM_RETURN_IF_ERROR(array.status());
    internal::Leaves leaves;
    IXFORM_RETURN_IF_ERROR(AddTransfer(leaves, view, array->ref(), array->strings()));
    IXFORM_RETURN_IF_ERROR(leaves.Read());
    return array;
  };
  return Submit<Array>(std::move(read), AtExit::kCancel);
}

Future<void> ReadIntoAsync(View view, const ArrayRef& target, std::shared_ptr<const void> owner) {
  const bool is_owned = owner != nullptr;
  auto read = [view = std::move(view), target, owner = std::move(owner)] {
    return view.ReadInto(target);
  };
  if (is_owned) return Submit<void>(std::move(read), AtExit::kCancel);
  const std::shared_ptr<Task> task = Task::Start(std::move(read), AtExit::kCancel);
  const auto stop = [task](Task*) {
    task->Cancel();
    while (!task->WaitFor(internal::kPollInterval)) continue;
  };
  return {std::shared_ptr<Task>(task.get(), stop), std::make_shared<absl::Status>()};
}

Future<void> WriteAsync(View view, const ConstArrayRef& values) {
  const absl::StatusOr<View> given = FromArray(values);
  absl::StatusOr<Array> copy = given.ok() ? given->Read() : given.status();
  return Submit<void>([view = std::move(view), copy = std::move(copy)] {
    return copy.ok() ? view.Write(ConstArrayRef(copy->ref())) : copy.status();
  });
}

}  // namespace ixform
