#include "ixform/storage/base/task.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <utility>

#include "ixform/storage/base/thread_pool.h"
#include "ixform/storage/base/wait.h"
#include "ixform/storage/interrupt.h"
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

// A cancelled read that is stuck in a store must not keep the process alive.
constexpr std::chrono::seconds kLongestWaitForReads(5);
constexpr std::chrono::seconds kLongestLateWait(1);

// The one whose work or callbacks this thread runs.
thread_local const Task* running_task = nullptr;

std::atomic<bool> has_exit_handler = false;

// One that is added while the program exits still runs.
void EnsureExitHandler() {
  if (has_exit_handler.exchange(true)) return;
  std::atexit([] {
    Task::FinishAll().IgnoreError();
    has_exit_handler = false;
  });
}

}  // namespace

class Task::Queue {
 public:
  void Add(std::shared_ptr<Task> task) {
    Lock lock(mutex_);
    // Exit does not wait for ever on another thread that goes on starting tasks.
    task->epoch_ = running_task != nullptr ? running_task->epoch_ : epoch_;
    ++unfinished_[{task->at_exit_, task->epoch_}];
    if (task->is_nested_) return Launch(std::move(task), lock);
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
    Finish(std::move(withdrawn), Cancelled(), running_task);
  }

  void AddFlush(std::weak_ptr<const std::function<void()>> flush) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(flushes_, [](const auto& each) { return each.expired(); });
    flushes_.push_back(std::move(flush));
  }

  absl::Status FinishWrites() {
    Lock lock(mutex_);
    const auto flushes = flushes_;
    lock.unlock();
    for (const auto& each : flushes) {
      if (const auto flush = each.lock()) (*flush)();
    }
    lock.lock();
    const Index epoch = epoch_++;
    lock.unlock();
    const auto have_ended = [&](std::chrono::nanoseconds time) {
      Lock again(mutex_);
      return finished_.wait_for(again, time, [&] { return HaveEnded(AtExit::kFinish, epoch); });
    };
    absl::Status status = Await(have_ended).status();
    if (status.ok()) return status;
    lock.lock();
    StopAll([](const Task& task) { return task.at_exit_ == AtExit::kFinish; });
    lock.unlock();
    have_ended(kLongestWaitForReads);
    return status;
  }

  absl::Status FinishAll() {
    Lock lock(mutex_);
    // Writes may be queued behind these, and may need the nested ones.
    StopAll([](const Task& task) { return task.at_exit_ == AtExit::kCancel && !task.is_nested_; });
    if (is_exiting_.exchange(true)) {
      // What is left may be waiting for an interpreter that has ended.
      finished_.wait_for(lock, kLongestLateWait, [&] { return unfinished_.empty(); });
      return absl::OkStatus();
    }
    const Index epoch = epoch_;
    lock.unlock();
    const absl::Status status = FinishWrites();
    lock.lock();
    const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForReads;
    // Their callbacks may start more, of either kind.
    while (!HaveEnded(AtExit::kCancel, epoch) && std::chrono::steady_clock::now() < deadline) {
      StopAll([](const Task& task) { return task.at_exit_ == AtExit::kCancel; });
      finished_.wait_for(lock, kPollInterval);
    }
    const bool has_writes = status.ok() && !HaveEnded(AtExit::kFinish, epoch);
    lock.unlock();
    return has_writes ? FinishWrites() : status;
  }

  bool is_exiting() const { return is_exiting_; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Group = std::pair<AtExit, Index>;  // With an epoch.

  // A callback may be what is exiting, and then does not wait for itself.
  bool HaveEnded(AtExit kind, Index last_epoch) const {
    return std::ranges::none_of(unfinished_, [&](const auto& entry) {
      const auto& [group, count] = entry;
      const bool has_caller =
          running_task != nullptr && group == Group(running_task->at_exit_, running_task->epoch_);
      return group.first == kind && group.second <= last_epoch && count > (has_caller ? 1 : 0);
    });
  }

  void StopAll(bool (*should_stop)(const Task&)) {
    const auto stop = [&](const std::shared_ptr<Task>& task) {
      if (should_stop(*task)) task->job_.Stop();
    };
    std::ranges::for_each(waiting_, stop);
    std::ranges::for_each(running_, stop);
  }

  // These two release the lock.
  void StartNext(Lock& lock) {
    if (waiting_.empty() || running_.size() >= kMostRunning) {
      lock.unlock();
      return;
    }
    std::shared_ptr<Task> next = std::move(waiting_.front());
    waiting_.pop_front();
    Launch(std::move(next), lock);
  }
  void Launch(std::shared_ptr<Task> owned, Lock& lock) {
    Task* const task = running_.emplace_back(std::move(owned)).get();
    lock.unlock();
    if (!RunOnPool([this, task] { Serve(task); })) Serve(task);
  }

  void Serve(Task* task) {
    const Task* const outer = std::exchange(running_task, task);
    const absl::Status status = task->Run();
    Lock lock(mutex_);
    const auto place = std::ranges::find(running_, task, &std::shared_ptr<Task>::get);
    std::shared_ptr<Task> owned = std::move(*place);
    running_.erase(place);
    // Before the callbacks, which may wait for later tasks.
    StartNext(lock);
    Finish(std::move(owned), status, outer);
  }

  void Finish(std::shared_ptr<Task> task, const absl::Status& status, const Task* outer) {
    task->End(status);
    running_task = outer;
    const Group group(task->at_exit_, task->epoch_);
    task.reset();
    const std::scoped_lock lock(mutex_);
    if (--unfinished_[group] == 0) unfinished_.erase(group);
    finished_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable finished_;
  std::deque<std::shared_ptr<Task>> waiting_;
  std::vector<std::shared_ptr<Task>> running_;
  std::map<Group, Index> unfinished_;  // Those, and the tasks that are calling back.
  std::vector<std::weak_ptr<const std::function<void()>>> flushes_;
  Index epoch_ = 0;
  std::atomic<bool> is_exiting_ = false;
};

Task::Task(std::function<absl::Status()> work, AtExit at_exit)
    : work_(std::move(work)),
      at_exit_(at_exit),
      inherited_{.counters = ThisThread().inherited.counters,
                 .leased = ThisThread().inherited.leased},
      is_nested_(ThisThread().job != nullptr) {}

std::shared_ptr<Task> Task::Start(std::function<absl::Status()> work, AtExit at_exit) {
  EnsureExitHandler();
  auto task = std::make_shared<Task>(std::move(work), at_exit);
  ProcessWide<Queue>().Add(task);
  return task;
}

absl::Status Task::FinishWrites() { return ProcessWide<Queue>().FinishWrites(); }
absl::Status Task::FinishAll() { return ProcessWide<Queue>().FinishAll(); }
bool Task::IsExiting() { return ProcessWide<Queue>().is_exiting(); }

void Task::FlushAtExit(std::weak_ptr<const std::function<void()>> flush) {
  EnsureExitHandler();
  ProcessWide<Queue>().AddFlush(std::move(flush));
}

absl::Status Task::Run() {
  if (job_.ShouldStop()) return Cancelled();
  ThreadState own = std::exchange(ThisThread(), {.job = &job_, .inherited = inherited_});
  absl::Status status = NoThrow(work_);
  ThisThread() = std::move(own);
  return status;
}

void Task::End(const absl::Status& status) {
  work_ = nullptr;
  if (at_exit_ == AtExit::kFinish) failure_.Set(status);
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
  if (!has_ended_) MarkAsHeard();
  job_.Stop();
  if (!has_ended_) ProcessWide<Queue>().Withdraw(this);
}

}  // namespace ixform::internal
