#include "ixform/storage/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "ixform/storage/base/budget.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/job.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/base/thread_pool.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

// One call of RunSteps. With those that its steps make, it forms a tree.
struct Loop {
  Loop(absl::FunctionRef<absl::StatusOr<bool>()> step, Parallelism width, const ThreadState& thread)
      : step(step),
        width(width),
        parent(thread.loop),
        root(parent != nullptr ? parent->root : this),
        inherited(thread.inherited),
        job(thread.job) {}

  bool IsBelow(const Loop& other) const {
    return parent != nullptr && (parent == &other || parent->IsBelow(other));
  }
  void Fail(const absl::Status& error) {
    if (job.Stop()) status = error;
  }
  int Vacancies() const {
    return std::min(width.busy - (root->threads - root->waiting), width.total - root->threads);
  }

  const absl::FunctionRef<absl::StatusOr<bool>()> step;
  const Parallelism width;
  Loop* const parent;
  Loop* const root;
  const Inherited inherited;
  Job job;
  absl::Status status;
  std::atomic<bool> was_opened = false;  // To helpers.
  std::atomic<bool> has_waited = false;  // At the root.

  // Guarded by the scheduler's mutex. The threads of the whole tree are counted at the root.
  int helpers = 0;
  int threads = 1;
  int waiting = 0;
  std::condition_variable* progress = nullptr;  // Wakes the caller while it waits for its helpers.
};

namespace {

void Work(Loop& loop) {
  ThreadState& thread = ThisThread();
  Loop* const outer_loop = std::exchange(thread.loop, &loop);
  const Job* const outer_job = std::exchange(thread.job, &loop.job);
  while (true) {
    absl::Status status = InterruptScope::Check();
    if (status.ok()) {
      const absl::StatusOr<bool> more = NoThrow(loop.step);
      if (more.ok() && *more) continue;
      status = more.status();
    }
    if (!status.ok()) loop.Fail(status);
    break;
  }
  thread.loop = outer_loop;
  thread.job = outer_job;
}

// Brings threads of the pool to the loops that have room for them.
class Scheduler {
 public:
  void Open(Loop& loop) {
    Lock lock(mutex_);
    List(loop);
    Recruit(loop.Vacancies(), lock);
  }

  // Returns when the loop's helpers have left it.
  void Close(Loop& loop) {
    Lock lock(mutex_);
    std::erase(open_, &loop);
    if (loop.helpers == 0) return;
    std::condition_variable progress;
    loop.progress = &progress;
    const int idle = ThisThread().is_waiting ? 0 : 1;
    while (loop.helpers > 0) {
      // Only loops below this one are safe to help: another might wait for a lock that the caller
      // holds.
      const auto below =
          std::ranges::find_if(open_, [&](const Loop* other) { return other->IsBelow(loop); });
      if (below != open_.end()) {
        Help(**below, lock);
        continue;
      }
      loop.root->waiting += idle;
      const bool timed_out = progress.wait_for(lock, kPollInterval) == std::cv_status::timeout;
      loop.root->waiting -= idle;
      if (timed_out) {
        lock.unlock();
        if (const absl::Status status = InterruptScope::Check(); !status.ok()) loop.Fail(status);
        lock.lock();
      }
    }
    loop.progress = nullptr;
  }

  void BeginWait(Loop& innermost) {
    innermost.root->has_waited = true;
    Lock lock(mutex_);
    ++innermost.root->waiting;
    // A loop that was too small to share is worth sharing now.
    for (Loop* loop = &innermost; loop != nullptr; loop = loop->parent) {
      if (loop->width.total > 1 && !loop->was_opened) List(*loop);
    }
    if (FindVacancy() != nullptr) Recruit(1, lock);
  }

  void EndWait(Loop& innermost) {
    const std::scoped_lock lock(mutex_);
    --innermost.root->waiting;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  void List(Loop& loop) {
    open_.push_back(&loop);
    loop.was_opened = true;
    for (const Loop* above = loop.parent; above != nullptr; above = above->parent) {
      if (above->progress != nullptr) above->progress->notify_one();
    }
  }

  Loop* FindVacancy() const {
    const auto found =
        std::ranges::find_if(open_, [](Loop* loop) { return loop->Vacancies() > 0; });
    return found != open_.end() ? *found : nullptr;
  }

  // Releases the lock. Without more threads the caller does all the work, so a refusal is no error.
  void Recruit(int wanted, Lock& lock) {
    const int count = std::max(wanted - recruits_, 0);
    recruits_ += count;
    lock.unlock();
    for (int i = 0; i < count; ++i) {
      if (RunOnPool([this] { Serve(); })) continue;
      const std::scoped_lock again(mutex_);
      --recruits_;
    }
  }

  void Serve() {
    Lock lock(mutex_);
    --recruits_;
    while (Loop* loop = FindVacancy()) {
      Loop* const root = loop->root;
      ++root->threads;
      Help(*loop, lock);
      --root->threads;
    }
  }

  void Help(Loop& loop, Lock& lock) {
    ++loop.helpers;
    // Several loops may have counted on this one recruit.
    if (FindVacancy() != nullptr) {
      Recruit(1, lock);
    } else {
      lock.unlock();
    }
    Inherited own = std::exchange(ThisThread().inherited, loop.inherited);
    Work(loop);
    ThisThread().inherited = std::move(own);
    lock.lock();
    std::erase(open_, &loop);
    if (--loop.helpers == 0 && loop.progress != nullptr) loop.progress->notify_one();
  }

  std::mutex mutex_;
  std::vector<Loop*> open_;  // Outer loops first, since their steps are the largest.
  int recruits_ = 0;         // Threads that have been called, and have not arrived yet.
};

}  // namespace

int CountCores() {
  const int cores = CountAllowedCores();
  static const std::optional<int> quota = CoreQuota();
  return std::min(cores, quota.value_or(cores));
}

absl::Status RunSteps(Parallelism width, absl::FunctionRef<absl::StatusOr<bool>()> step) {
  Loop loop(step, width, ThisThread());
  if (width.busy > 1) ProcessWide<Scheduler>().Open(loop);
  Work(loop);
  if (loop.was_opened) ProcessWide<Scheduler>().Close(loop);
  return loop.status;
}

absl::Status ParallelFor(Index count, Parallelism width,
                         absl::FunctionRef<absl::Status(Index)> body) {
  std::atomic<Index> next = 0;
  return RunSteps(count > 1 ? width : 1, [&]() -> absl::StatusOr<bool> {
    const Index i = next++;
    if (i < count) IXFORM_RETURN_IF_ERROR(body(i));
    return i + 1 < count;
  });
}

IoWait::IoWait() : is_outermost_(!std::exchange(ThisThread().is_waiting, true)) {
  if (!is_outermost_) return;
  const ThreadState& thread = ThisThread();
  if (thread.core != nullptr) thread.core->Give(1);
  if (thread.loop != nullptr) ProcessWide<Scheduler>().BeginWait(*thread.loop);
}

IoWait::~IoWait() {
  if (!is_outermost_) return;
  ThreadState& thread = ThisThread();
  thread.is_waiting = false;
  if (thread.loop != nullptr) ProcessWide<Scheduler>().EndWait(*thread.loop);
  if (thread.core != nullptr) thread.core->TakeBack(1);
}

bool HasWaitedForIo() {
  const Loop* loop = ThisThread().loop;
  return loop != nullptr && loop->root->has_waited;
}

}  // namespace ixform::internal
