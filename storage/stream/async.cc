#include "ixform/storage/async.h"

#include <algorithm>
#include <utility>

#include "ixform/storage/base/task.h"
#include "ixform/storage/compute/write_view.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::AtExit;
using internal::Submit;
using internal::Task;

namespace {

Future<void> StartWrite(const View& view, absl::FunctionRef<absl::StatusOr<Array>()> copy_values) {
  absl::StatusOr<Array> values = internal::NoThrow(copy_values);
  auto turn = internal::NoThrow([&] { return internal::WriteTurn::Take(view); });
  auto write = [view, values = std::move(values), turn = std::move(turn)]() -> absl::Status {
    IXFORM_RETURN_IF_ERROR(values.status());
    IXFORM_RETURN_IF_ERROR(turn.status());
    IXFORM_RETURN_IF_ERROR((*turn)->Await());
    return view.Write(ConstArrayRef(values->ref()));
  };
  Future<void> future = Submit<void>(std::move(write));
  if (Task::IsExiting()) future.WaitFor(std::chrono::nanoseconds::max());
  return future;
}

}  // namespace

std::shared_ptr<Task> internal::StartRead(std::function<absl::Status()> read) {
  return Task::Start(std::move(read), AtExit::kCancel);
}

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

Future<void> WriteAsync(const View& view, const ConstArrayRef& values) {
  return StartWrite(view, [&]() -> absl::StatusOr<Array> {
    IXFORM_ASSIGN_OR_RETURN(const View given, FromArray(values));
    return given.Read();
  });
}

Future<void> WriteAsync(const View& view, const View& values) {
  return StartWrite(view, [&]() -> absl::StatusOr<Array> {
    IXFORM_ASSIGN_OR_RETURN(const View stored, internal::InStoredForm(values, view));
    IXFORM_RETURN_IF_ERROR(internal::AwaitEarlierWrites(stored));
    return stored.Read();
  });
}

Future<void> internal::WriteFlatAsync(const View& view, const ConstArrayRef& values) {
  return StartWrite(view, [&]() -> absl::StatusOr<Array> {
    const RankVector<Index> shape = view.shape();
    if (values.shape[0] != SaturatingProduct(shape)) {
      return InvalidArgument("the view has shape ", Tuple(shape), ", but there are ",
                             values.shape[0], " values");
    }
    IXFORM_ASSIGN_OR_RETURN(Array copy, Array::Allocate(values.dtype, shape));
    std::copy_n(values.data, values.shape[0] * values.dtype.item_size(), copy.data());
    return copy;
  });
}

}  // namespace ixform
