// Failures of background writes. One that nobody asks about is printed, and fails the program.

#pragma once

#include <atomic>

#include "absl/status/status.h"

namespace ixform::internal {

// Unless it has been heard, its failure is reported when it is destroyed or the program ends.
class UnheardFailure {
 public:
  UnheardFailure() = default;
  UnheardFailure(const UnheardFailure&) = delete;
  UnheardFailure& operator=(const UnheardFailure&) = delete;
  ~UnheardFailure();

  // Only the first error counts. Both may be called from any thread, in either order.
  void Set(const absl::Status& status);
  void MarkAsHeard();

 private:
  std::atomic<bool> is_set_ = false;
  std::atomic<bool> is_heard_ = false;
};

// Reports the failures that are still unheard, and says whether this process has reported any.
bool ReportLostWrites();

}  // namespace ixform::internal
