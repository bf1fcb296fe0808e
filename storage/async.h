// Reads and writes that go on in the background, within the budgets of their arrays' contexts.
//
//   Future<Array> next = ReadAsync(view);
//   Train(current);
//   absl::StatusOr<Array> values = next.Wait();
//
// The writes of one thread take effect in the order of its calls, whether or not they are in the
// background. A read does not wait for them. At exit, reads are cancelled and writes are finished.

#pragma once

#include <functional>
#include <memory>
#include <ranges>
#include <utility>

#include "ixform/storage/future.h"
#include "ixform/storage/view.h"

namespace ixform {

namespace internal {
// Both are for the templates below. `values` has one dimension.
std::shared_ptr<Task> StartRead(std::function<absl::Status()> read);
Future<void> WriteFlatAsync(const View& view, const ConstArrayRef& values);
}  // namespace internal

Future<Array> ReadAsync(View view);

// Its result is as safe to loop over as that of View::Read<T>.
template <typename T>
class ReadFuture : public Future<TypedArray<T>> {
 public:
  using Future<TypedArray<T>>::Future;

  ReadResult<T> Wait() const {
    absl::StatusOr<TypedArray<T>> result = Future<TypedArray<T>>::Wait();
    if (!result.ok()) return result.status();
    return *std::move(result);
  }
};

// As View::Read<T>.
template <internal::Number T>
ReadFuture<T> ReadAsync(View view) {
  auto result = std::make_shared<absl::StatusOr<TypedArray<T>>>();
  auto read = [view = std::move(view), result] {
    *result = static_cast<absl::StatusOr<TypedArray<T>>>(view.Read<T>());
    return result->status();
  };
  return {internal::StartRead(std::move(read)), result};
}

// `owner` keeps the target alive until the read has ended. Without one, dropping the last copy of
// the future cancels the read and waits for it to stop.
Future<void> ReadIntoAsync(View view, const ArrayRef& target,
                           std::shared_ptr<const void> owner = nullptr);

// As View::Write. The values are copied or read before it returns. A cancelled write leaves each
// chunk or shard old or new.
Future<void> WriteAsync(const View& view, const ConstArrayRef& values);
Future<void> WriteAsync(const View& view, const View& values);
inline Future<void> WriteAsync(const View& view, const Array& values) {
  return WriteAsync(view, ConstArrayRef(values.ref()));
}
template <internal::Numbers Range>
Future<void> WriteAsync(const View& view, const Range& values) {
  return internal::WriteFlatAsync(view,
                                  MakeArrayRef(std::ranges::data(values), {std::ssize(values)}));
}
template <internal::Number T>
Future<void> WriteAsync(const View& view, const T& value) {
  return WriteAsync(view, MakeArrayRef(&value, {}));
}
template <typename T>
Future<void> WriteAsync(const View& view, const TypedArray<T>& values) {
  return WriteAsync(view, values.array());
}

}  // namespace ixform
