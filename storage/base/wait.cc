#include "ixform/storage/base/wait.h"

#include <algorithm>
#include <thread>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status Sleep(Seconds time) {
  constexpr Seconds kStep = std::chrono::milliseconds(10);
  const IoWait wait;
  const auto until = std::chrono::steady_clock::now() + time;
  for (; time.count() > 0; time = until - std::chrono::steady_clock::now()) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    std::this_thread::sleep_for(std::min(time, kStep));
  }
  return absl::OkStatus();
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
