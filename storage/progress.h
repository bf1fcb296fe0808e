// Reports how far long reads and writes have come.
//
//   const ProgressScope scope([](const Progress& now) { bar.Show(now.bytes_read); });
//   absl::StatusOr<Array> values = view.Read();

#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "ixform/storage/view.h"

namespace ixform {

// In bytes of the selected elements of stored arrays, as they are before any computing.
struct Progress {
  Index bytes_read = 0;
  Index bytes_written = 0;
};

// While it lives, the operations that this thread waits for call `report` on this thread, about
// every 20 ms if they have come further. What it throws ends the operation with an error.
class ProgressScope {
 public:
  explicit ProgressScope(std::function<void(const Progress&)> report);
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope();

  Progress progress() const;

 private:
  class Counter;
  std::unique_ptr<Counter> counter_;
};

// About what bytes_read comes to in a read of the view. It does no I/O.
absl::StatusOr<Index> CountBytesToRead(const View& view);

}  // namespace ixform
