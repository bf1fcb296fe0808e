#include "ixform/storage/base/wait.h"

#include <algorithm>
#include <thread>

#include "ixform/storage/base/job.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::StatusOr<bool> Await(absl::FunctionRef<bool(std::chrono::nanoseconds)> wait_for,
                           Seconds limit) {
  if (wait_for({})) return true;
  const IoWait wait;
  const auto start = std::chrono::steady_clock::now();
  for (Seconds left = limit; left.count() > 0;
       left = limit - (std::chrono::steady_clock::now() - start)) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    const Seconds step = std::min<Seconds>(left, kPollInterval);
    if (wait_for(std::chrono::ceil<std::chrono::nanoseconds>(step))) return true;
  }
  return false;
}

absl::Status Sleep(Seconds time) {
  const auto sleep = [](std::chrono::nanoseconds step) {
    std::this_thread::sleep_for(step);
    return false;
  };
  return Await(sleep, time).status();
}

absl::StatusOr<bool> WaitUntil(absl::FunctionRef<absl::StatusOr<bool>()> is_ready,
                               Seconds longest_pause, Seconds limit) {
  const auto start = std::chrono::steady_clock::now();
  for (Seconds pause = longest_pause / 256;; pause = std::min(2 * pause, longest_pause)) {
    IXFORM_ASSIGN_OR_RETURN(const bool ready, is_ready());
    if (ready) return true;
    if (std::chrono::steady_clock::now() - start >= limit) return false;
    IXFORM_RETURN_IF_ERROR(Sleep(pause));
  }
}

}  // namespace ixform::internal
