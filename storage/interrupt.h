// Stops long reads and writes.
//
//   InterruptScope scope([&] {
//     return stop ? absl::CancelledError("stopped") : absl::OkStatus();
//   });
//   absl::StatusOr<Array> values = view.Read();

#pragma once

#include <chrono>
#include <functional>

#include "absl/status/status.h"

namespace ixform {

// While it lives, operations that this thread starts call `poll` on this thread, between chunks and
// about every 20 ms. They end with the first error that it returns. Scopes may nest, and each is
// polled.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<absl::Status()> poll);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  // An error once the operation that the calling thread works for should stop. A store or source
  // that waits for long can ask.
  static absl::Status Check();

 private:
  std::function<absl::Status()> poll_;
  std::chrono::steady_clock::time_point next_poll_;
  absl::Status status_;
  InterruptScope* outer_;
};

}  // namespace ixform
