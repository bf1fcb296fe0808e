// A writer relies for a while on a look that found no replacement of its array. A replacement in
// another process waits that long before it erases. One in this process ends every lease at once.

#pragma once

#include <atomic>
#include <chrono>

#include "ixform/storage/store.h"

namespace ixform::internal {

// It is thread-safe.
class WritersLease {
 public:
  using Clock = std::chrono::steady_clock;

  // While it lives, no lease in this process holds.
  class Suspension {
   public:
    Suspension();
    Suspension(const Suspension&) = delete;
    Suspension& operator=(const Suspension&) = delete;
    ~Suspension();
  };

  // Waits until no lease from before `refusing_since` holds in any process.
  static absl::Status Outwait(const Store& store, Clock::time_point refusing_since);

  static Clock::duration LengthIn(const Store& store);

  explicit WritersLease(const Store& store) : length_(LengthIn(store)) {}

  bool Holds() const;

  // True for one caller once half of it is over, so that the others need not wait for a look.
  bool IsToBeRenewed();

  // It holds anew if `look` succeeds.
  absl::Status Renew(absl::FunctionRef<absl::Status()> look);

 private:
  const Clock::duration length_;
  std::atomic<Clock::time_point> looked_ = Clock::time_point();  // When that look began.
  std::atomic<Clock::time_point> asked_ = Clock::time_point();
};

}  // namespace ixform::internal
