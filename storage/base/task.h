// Work that runs in the background.
//
//   Future<void> flushed = Submit<void>([view, values] { return view.Write(values.ref()); });

#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/job.h"
#include "ixform/storage/future.h"

namespace ixform::internal {

// What becomes of a task when the program exits. A write must finish.
enum class AtExit : std::uint8_t { kFinish, kCancel };

class Task {
 public:
  using Callback = std::function<void(const absl::Status&)>;

  // Tasks start in order, many at once: the contexts' budgets bound what they use. `work` is
  // destroyed before the task counts as ended.
  static std::shared_ptr<Task> Start(std::function<absl::Status()> work, AtExit at_exit);

  // Cancels what may be cancelled, and waits for all tasks and their callbacks. It runs at exit,
  // unless it was called before.
  static void FinishAll();

  Task(std::function<absl::Status()> work, AtExit at_exit);

  // Its status, if it has ended within the time.
  std::optional<absl::Status> WaitFor(std::chrono::nanoseconds timeout);
  void OnEnd(Callback callback);
  void Cancel();

 private:
  class Queue;

  absl::Status Run();
  void End(const absl::Status& status);

  std::function<absl::Status()> work_;
  const AtExit at_exit_;
  const std::shared_ptr<Counters> counters_;
  const int generation_ = ForkGeneration();
  Job job_{nullptr};
  bool delays_exit_ = true;

  // A forked child must not touch the inherited lock, but may read a status that was complete.
  struct Sync {
    std::mutex mutex;
    std::condition_variable ended;
    std::vector<Callback> callbacks;
  };
  PerProcess<Sync> sync_;
  std::atomic<bool> has_ended_ = false;
  absl::Status status_;
};

// `work` returns a Future<T>::Result. What it throws becomes a status.
template <class T, class Work>
Future<T> Submit(Work work, AtExit at_exit = AtExit::kFinish) {
  const auto result = std::make_shared<typename Future<T>::Result>();
  auto run = [result, work = std::move(work)]() mutable -> absl::Status {
    *result = work();
    if constexpr (std::is_void_v<T>) {
      return *result;
    } else {
      return result->status();
    }
  };
  return Future<T>(Task::Start(std::move(run), at_exit), result);
}

}  // namespace ixform::internal
