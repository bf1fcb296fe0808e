#include "ixform/storage/context/io_lock.h"

#include <algorithm>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status Pause(std::chrono::duration<double> time) {
  constexpr std::chrono::duration<double> kStep = std::chrono::milliseconds(10);
  const IoWait wait;
  const auto until = std::chrono::steady_clock::now() + time;
  for (; time.count() > 0; time = until - std::chrono::steady_clock::now()) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    std::this_thread::sleep_for(std::min(time, kStep));
  }
  return absl::OkStatus();
}

absl::Status IoLock::Hold(absl::FunctionRef<absl::Status()> work) {
  const IoWait wait;
  const int generation = ForkGeneration();
  while (holder_.exchange(generation) == generation) {
    IXFORM_RETURN_IF_ERROR(Pause(std::chrono::milliseconds(1)));
  }
  const absl::Cleanup release = [this] { holder_ = kFree; };
  return work();
}

}  // namespace ixform::internal
