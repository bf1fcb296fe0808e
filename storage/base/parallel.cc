#include "ixform/storage/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <vector>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr std::chrono::milliseconds kPollInterval(20);

struct Job {
  Job(absl::FunctionRef<absl::StatusOr<bool>()> step, int width, Job* parent)
      : step(step), width(width), parent(parent), root(parent != nullptr ? parent->root : this) {}

  bool IsBelow(const Job& other) const {
    return parent != nullptr && (parent == &other || parent->IsBelow(other));
  }
  bool ShouldStop() const { return failed || (parent != nullptr && parent->ShouldStop()); }
  void Fail(const absl::Status& error) {
    if (!failed.exchange(true)) status = error;
  }

  const absl::FunctionRef<absl::StatusOr<bool>()> step;
  const int width;
  Job* const parent;
  Job* const root;
  std::atomic<bool> failed = false;
  absl::Status status;

  // Guarded by the pool's mutex.
  int helpers = 0;
  int threads_in_tree = 1;  // Counted at the root.
};

thread_local Job* current_job = nullptr;
thread_local InterruptScope* current_scope = nullptr;

void Work(Job& job) {
  Job* const outer = std::exchange(current_job, &job);
  while (true) {
    absl::Status status = InterruptScope::Check();
    if (status.ok()) {
      const absl::StatusOr<bool> more = NoThrow(job.step);
      if (more.ok() && *more) continue;
      status = more.status();
    }
    if (!status.ok()) job.Fail(status);
    break;
  }
  current_job = outer;
}

class Pool {
 public:
  // A forked child leaves the inherited pool alone: its threads are gone, and its mutex may be
  // held.
  static Pool& Get() {
    static std::atomic<Pool*> current = nullptr;
    Pool* pool = current;
    if (pool != nullptr && pool->generation_ == ForkGeneration()) return *pool;
    auto fresh = std::make_unique<Pool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  void Run(Job& job) {
    std::unique_lock lock(mutex_);
    open_.push_back(&job);
    while (threads_ < job.width - 1 && StartThread()) ++threads_;
    const int wanted = job.width - job.root->threads_in_tree;
    lock.unlock();
    for (int i = 0; i < wanted; ++i) work_arrived_.notify_one();
    if (job.parent != nullptr) progress_.notify_all();
    Work(job);
    lock.lock();
    std::erase(open_, &job);
    // Only jobs below this one are safe to help: another might wait for a lock that the caller
    // holds.
    while (job.helpers > 0) {
      const auto below =
          std::ranges::find_if(open_, [&](const Job* other) { return other->IsBelow(job); });
      if (below != open_.end()) {
        Help(**below, lock);
      } else if (progress_.wait_for(lock, kPollInterval) == std::cv_status::timeout) {
        lock.unlock();
        if (const absl::Status status = InterruptScope::Check(); !status.ok()) job.Fail(status);
        lock.lock();
      }
    }
  }

 private:
  // Without more threads the caller does all the work, so a failure here is no error.
  bool StartThread() {
    // Signals belong to the program's own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    const auto serve = [](void* pool) -> void* { static_cast<Pool*>(pool)->Serve(); };
    const bool started = pthread_create(&thread, nullptr, serve, this) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (started) pthread_detach(thread);
    return started;
  }

  [[noreturn]] void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      const auto found = std::ranges::find_if(
          open_, [](const Job* job) { return job->root->threads_in_tree < job->width; });
      if (found == open_.end()) {
        work_arrived_.wait(lock);
        continue;
      }
      Job* const root = (*found)->root;
      ++root->threads_in_tree;
      Help(**found, lock);
      --root->threads_in_tree;
    }
  }

  void Help(Job& job, std::unique_lock<std::mutex>& lock) {
    ++job.helpers;
    lock.unlock();
    Work(job);
    lock.lock();
    std::erase(open_, &job);
    if (--job.helpers == 0) progress_.notify_all();
  }

  const int generation_ = ForkGeneration();
  std::mutex mutex_;
  std::condition_variable work_arrived_;  // Wakes idle threads of the pool.
  std::condition_variable progress_;      // Wakes callers that wait for their helpers.
  std::vector<Job*> open_;                // Outer jobs first, since their steps are the largest.
  int threads_ = 0;
};

}  // namespace

int CountCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0
             ? CPU_COUNT(&cores)
             : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

absl::Status RunSteps(int width, absl::FunctionRef<absl::StatusOr<bool>()> step) {
  Job job(step, width, current_job);
  width > 1 ? Pool::Get().Run(job) : Work(job);
  return job.status;
}

absl::Status ParallelFor(Index count, int width, absl::FunctionRef<absl::Status(Index)> body) {
  std::atomic<Index> next = 0;
  return RunSteps(count > 1 ? width : 1, [&]() -> absl::StatusOr<bool> {
    const Index i = next++;
    if (i < count) IXFORM_RETURN_IF_ERROR(body(i));
    return i + 1 < count;
  });
}

}  // namespace internal

InterruptScope::InterruptScope(std::function<absl::Status()> poll)
    : poll_(std::move(poll)),
      next_poll_(std::chrono::steady_clock::now() + internal::kPollInterval),
      outer_(std::exchange(internal::current_scope, this)) {}

InterruptScope::~InterruptScope() { internal::current_scope = outer_; }

absl::Status InterruptScope::Check() {
  if (InterruptScope* scope = internal::current_scope) {
    if (const auto now = std::chrono::steady_clock::now();
        scope->status_.ok() && now >= scope->next_poll_) {
      scope->next_poll_ = now + internal::kPollInterval;
      scope->status_ = internal::NoThrow(scope->poll_);
    }
    IXFORM_RETURN_IF_ERROR(scope->status_);
  }
  const bool stop = internal::current_job != nullptr && internal::current_job->ShouldStop();
  return stop ? absl::CancelledError("another part of the operation failed") : absl::OkStatus();
}

}  // namespace ixform
