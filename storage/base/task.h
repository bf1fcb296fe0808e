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
#include "ixform/storage/base/lost_writes.h"
#include "ixform/storage/future.h"

namespace ixform::internal {

// What becomes of a task when the program exits. A write must finish, and somebody must hear if it
// fails.
enum class AtExit : std::uint8_t { kFinish, kCancel };

class Task {
 public:
  using Callback = std::function<void(const absl::Status&)>;

  // Tasks start in order, many at once: the contexts' budgets bound what they use. `work` is
  // destroyed before the task counts as ended.
  static std::shared_ptr<Task> Start(std::function<absl::Status()> work, AtExit at_exit);

  // Has the writers store what they hold, and waits for the writes that were started before this
  // call, and for their callbacks. An InterruptScope ends the wait, and cancels them.
  static absl::Status FinishWrites();

  // The same, and it cancels the reads. It runs at exit, and waits in full only the first time.
  static absl::Status FinishAll();

  // Whether FinishAll has begun. From then on, whoever starts a write must wait for it.
  static bool IsExiting();

  // FinishWrites calls `flush` for as long as that lives.
  static void FlushAtExit(std::weak_ptr<const std::function<void()>> flush);

  Task(std::function<absl::Status()> work, AtExit at_exit);

  // Its status, if it has ended within the time.
  std::optional<absl::Status> WaitFor(std::chrono::nanoseconds timeout);
  void OnEnd(Callback callback);
  void Cancel();

  // Says that somebody has its status, or does not want it.
  void MarkAsHeard() { failure_.MarkAsHeard(); }

 private:
  class Queue;

  absl::Status Run();
  void End(const absl::Status& status);

  std::function<absl::Status()> work_;
  const AtExit at_exit_;
  const Inherited inherited_;
  const bool is_nested_;  // In other work, which may wait for it while holding its budgets.
  const int generation_ = ForkGeneration();
  Job job_{nullptr};
  Index epoch_ = 0;  // How many waits for all tasks had begun before it, or before what started it.
  UnheardFailure failure_;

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
