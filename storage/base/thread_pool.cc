#include "ixform/storage/base/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "ixform/storage/base/fork.h"

namespace ixform::internal {
namespace {

constexpr std::chrono::seconds kIdleLife(5);

struct Worker {
  std::function<void()> work;
  std::condition_variable work_arrived;
};

struct Pool {
  std::mutex mutex;
  std::vector<std::shared_ptr<Worker>> idle;  // The last is taken first, so that the others end.
};

void* Serve(void* argument) {
  const std::shared_ptr<Worker> worker(static_cast<Worker*>(argument));
  Pool& pool = ProcessWide<Pool>();
  while (true) {
    std::exchange(worker->work, nullptr)();
    std::unique_lock lock(pool.mutex);
    pool.idle.push_back(worker);
    if (!worker->work_arrived.wait_for(lock, kIdleLife, [&] { return worker->work != nullptr; })) {
      std::erase(pool.idle, worker);
      return nullptr;
    }
  }
}

bool StartThread(std::function<void()> work) {
  auto* worker = new Worker{std::move(work), {}};
  // Signals belong to the program's own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  const bool started = pthread_create(&thread, nullptr, Serve, worker) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (started) {
    pthread_detach(thread);
  } else {
    delete worker;
  }
  return started;
}

}  // namespace

bool RunOnPool(std::function<void()> work) {
  Pool& pool = ProcessWide<Pool>();
  std::unique_lock lock(pool.mutex);
  if (pool.idle.empty()) {
    lock.unlock();
    return StartThread(std::move(work));
  }
  const std::shared_ptr<Worker> worker = std::move(pool.idle.back());
  pool.idle.pop_back();
  worker->work = std::move(work);
  lock.unlock();
  worker->work_arrived.notify_one();
  return true;
}

}  // namespace ixform::internal
