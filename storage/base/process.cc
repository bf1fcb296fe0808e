#include "ixform/storage/base/process.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "ixform/storage/base/system.h"

namespace ixform::internal {

ProcessName ProcessName::Current() {
  return {NameOfMachine(), getpid(), StateOfProcess(getpid()).start};
}

bool ProcessName::HasEnded() const {
  if (id <= 0 || (kill(id, 0) != 0 && errno == ESRCH)) return true;
  const ProcessState now = StateOfProcess(id);
  return now.is_zombie || (!now.start.empty() && now.start != start);
}

}  // namespace ixform::internal
