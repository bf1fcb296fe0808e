#include "python/bindings/gil.h"

#include <cxxabi.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/task.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

thread_local bool is_exiting_thread = false;

struct Activity {
  std::atomic<int> released_calls = 0;
};

[[noreturn]] void SleepForEver() {
  while (true) pause();
}

template <class Take>
auto TakeOrSleep(Take take) {
  if (IsAbandoned()) SleepForEver();
  try {
    return take();
  } catch (const abi::__forced_unwind&) {
    SleepForEver();
  }
}

// Daemon threads notice within a moment that they are abandoned. They must be out of libcurl and
// libhdf5 before those are shut down, but one that is stuck must not keep the process alive.
void AwaitReleasedCalls() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (internal::ProcessWide<Activity>().released_calls > 0 &&
         std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

AcquireGil::AcquireGil() : state_(TakeOrSleep(PyGILState_Ensure)) {}

AcquireGil::~AcquireGil() {
  // Python code gives up the GIL now and then, and this thread may have failed to get it back.
  if (IsAbandoned()) SleepForEver();
  PyGILState_Release(state_);
}

ReleaseGil::ReleaseGil() : state_(PyEval_SaveThread()) {
  ++internal::ProcessWide<Activity>().released_calls;
}

ReleaseGil::~ReleaseGil() {
  --internal::ProcessWide<Activity>().released_calls;
  TakeOrSleep([this] { PyEval_RestoreThread(state_); });
}

bool IsAbandoned() { return Py_IsInitialized() == 0 && !is_exiting_thread; }

void RegisterExitHandlers() { Py_AtExit(AwaitReleasedCalls); }

void BindExit(nb::module_& module) {
  module.def("finish_writes", [] { RunReleased(internal::Task::FinishWrites); });
  module.def("finish_background_work", [] {
    is_exiting_thread = true;
    RunReleased(internal::Task::FinishAll);
  });
  module.def("report_lost_writes", internal::ReportLostWrites);
}

}  // namespace ixform::python
