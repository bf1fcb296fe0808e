#include "ixform/storage/context/io_lock.h"

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/wait.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status IoLock::Hold(absl::FunctionRef<absl::Status()> work) {
  const IoWait wait;
  const int generation = ForkGeneration();
  const auto take = [&] { return holder_.exchange(generation) != generation; };
  IXFORM_RETURN_IF_ERROR(WaitUntil(take, std::chrono::milliseconds(1)).status());
  const absl::Cleanup release = [this] { holder_ = kFree; };
  return work();
}

}  // namespace ixform::internal
