// A lock that may be held during I/O, so that one thread fetches what several need.

#pragma once

#include <atomic>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace ixform::internal {

// Unlike a mutex, it can be interrupted, fork() does not wait for it, and a child finds it free. So
// the holder must publish its result in one step, at the end.
class IoLock {
 public:
  absl::Status Hold(absl::FunctionRef<absl::Status()> work);

 private:
  static constexpr int kFree = -1;

  std::atomic<int> holder_ = kFree;  // The fork generation of the holder.
};

}  // namespace ixform::internal
