// Reads and writes that go on in the background, within the budgets of their arrays' contexts.
//
//   Future<Array> next = ReadAsync(view);
//   Train(current);
//   absl::StatusOr<Array> values = next.Wait();
//
// They run in no particular order, so wait for a write before starting what depends on it. When the
// program exits, reads are cancelled and writes are finished.

#pragma once

#include <memory>

#include "ixform/storage/future.h"
#include "ixform/storage/view.h"

namespace ixform {

Future<Array> ReadAsync(View view);

// `owner` keeps the target alive until the read has ended. Without one, dropping the last copy of
// the future cancels the read and waits for it to stop.
Future<void> ReadIntoAsync(View view, const ArrayRef& target,
                           std::shared_ptr<const void> owner = nullptr);

// The values are copied before it returns. A cancelled write leaves each chunk or shard old or new.
Future<void> WriteAsync(View view, const ConstArrayRef& values);

}  // namespace ixform
