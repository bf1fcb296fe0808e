#include "ixform/storage/base/task.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <utility>

#include "ixform/storage/base/thread_pool.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Enough to keep a distant store busy with reads of one chunk each.
constexpr size_t kMostRunning = 128;

absl::Status Cancelled() { return absl::CancelledError("the operation was cancelled"); }

void CallBack(const Task::Callback& callback, const absl::Status& status) {
  const auto call = [&] {
    callback(status);
    return absl::OkStatus();
  };
  NoThrow(call).IgnoreError();
}

thread_local bool runs_a_task = false;

}  // namespace

class Task::Queue {
 public:
  void Add(std::shared_ptr<Task> task) {
    Lock lock(mutex_);
    // Exit does not wait for ever on another thread that goes on starting tasks.
    task->delays_exit_ = !is_exiting_ || runs_a_task;
    if (task->delays_exit_) ++unfinished_;
    waiting_.push_back(std::move(task));
    StartNext(lock);
  }

  // A task that has not started ends at once, however many are before it.
  void Withdraw(const Task* task) {
    Lock lock(mutex_);
    const auto found = std::ranges::find(waiting_, task, &std::shared_ptr<Task>::get);
    if (found == waiting_.end()) return;
    std::shared_ptr<Task> withdrawn = std::move(*found);
    waiting_.erase(found);
    lock.unlock();
    Finish(std::move(withdrawn), Cancelled());
  }

  void FinishAll() {
    Lock lock(mutex_);
    if (std::exchange(is_exiting_, true)) return;
    const auto stop = [](const std::shared_ptr<Task>& task) {
      if (task->at_exit_ == AtExit::kCancel) task->job_.Stop();
    };
    // Callbacks may start more. One of them may also be what is exiting.
    do {
      std::ranges::for_each(waiting_, stop);
      std::ranges::for_each(running_, stop);
    } while (!finished_.wait_for(lock, kPollInterval,
                                 [&] { return unfinished_ <= (runs_a_task ? 1 : 0); }));
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // Releases the lock.
  void StartNext(Lock& lock) {
    if (waiting_.empty() || running_.size() >= kMostRunning) {
      lock.unlock();
      return;
    }
    running_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
    Task* const task = running_.back().get();
    lock.unlock();
    if (!RunOnPool([this, task] { Serve(task); })) Serve(task);
  }

  void Serve(Task* task) {
    const bool ran_a_task = std::exchange(runs_a_task, true);
    const absl::Status status = task->Run();
    Lock lock(mutex_);
    const auto place = std::ranges::find(running_, task, &std::shared_ptr<Task>::get);
    std::shared_ptr<Task> owned = std::move(*place);
    running_.erase(place);
    // Before the callbacks, which may wait for later tasks.
    StartNext(lock);
    Finish(std::move(owned), status);
    runs_a_task = ran_a_task;
  }

  void Finish(std::shared_ptr<Task> task, const absl::Status& status) {
    task->End(status);
    const bool delays_exit = task->delays_exit_;
    task.reset();
    if (!delays_exit) return;
    const std::scoped_lock lock(mutex_);
    --unfinished_;
    finished_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable finished_;
  std::deque<std::shared_ptr<Task>> waiting_;
  std::vector<std::shared_ptr<Task>> running_;
  Index unfinished_ = 0;  // Those, and the tasks that are calling back.
  bool is_exiting_ = false;
};

Task::Task(std::function<absl::Status()> work, AtExit at_exit)
    : work_(std::move(work)), at_exit_(at_exit), counters_(ThisThread().inherited.counters) {}

std::shared_ptr<Task> Task::Start(std::function<absl::Status()> work, AtExit at_exit) {
  [[maybe_unused]] static const int registered = std::atexit(FinishAll);
  auto task = std::make_shared<Task>(std::move(work), at_exit);
  ProcessWide<Queue>().Add(task);
  return task;
}

void Task::FinishAll() { ProcessWide<Queue>().FinishAll(); }

absl::Status Task::Run() {
  if (job_.ShouldStop()) return Cancelled();
  ThreadState own =
      std::exchange(ThisThread(), {.job = &job_, .inherited = {.counters = counters_}});
  absl::Status status = NoThrow(work_);
  ThisThread() = std::move(own);
  return status;
}

void Task::End(const absl::Status& status) {
  work_ = nullptr;
  Sync& sync = sync_.Get();
  std::unique_lock lock(sync.mutex);
  status_ = status;
  has_ended_ = true;
  const std::vector<Callback> callbacks = std::move(sync.callbacks);
  lock.unlock();
  sync.ended.notify_all();
  for (const Callback& callback : callbacks) CallBack(callback, status);
}

std::optional<absl::Status> Task::WaitFor(std::chrono::nanoseconds timeout) {
  if (has_ended_) return status_;
  if (generation_ != ForkGeneration())
    return absl::FailedPreconditionError(
        "the operation was started by the process that forked this one");
  if (timeout.count() <= 0) return std::nullopt;
  Sync& sync = sync_.Get();
  std::unique_lock lock(sync.mutex);
  if (!sync.ended.wait_for(lock, timeout, [&] { return has_ended_.load(); })) return std::nullopt;
  return status_;
}

void Task::OnEnd(Callback callback) {
  Sync& sync = sync_.Get();
  std::unique_lock lock(sync.mutex);
  if (const std::optional<absl::Status> status = WaitFor({})) {
    lock.unlock();
    CallBack(callback, *status);
  } else {
    sync.callbacks.push_back(std::move(callback));
  }
}

void Task::Cancel() {
  job_.Stop();
  if (!has_ended_) ProcessWide<Queue>().Withdraw(this);
}

}  // namespace ixform::internal
