#include "ixform/storage/base/fork.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <set>
#include <shared_mutex>

namespace ixform::internal {
namespace {

struct Registry {
  static Registry& Get() {
    static Registry* const registry = [] {
      auto* made = new Registry;
      pthread_atfork([] { Get().LockAll(); }, [] { Get().ResumeParent(); },
                     [] { Get().EnterChild(); });
      return made;
    }();
    return *registry;
  }

  void LockAll() {
    opening->lock();
    mutex.lock();
    for (std::mutex* each : mutexes) each->lock();
  }
  void UnlockAll() {
    for (std::mutex* each : mutexes) each->unlock();
    mutex.unlock();
  }
  void ResumeParent() {
    UnlockAll();
    opening->unlock();
  }
  void EnterChild() {
    // It knows its holder by a thread id, which has changed.
    opening = new std::shared_mutex;
    for (const int descriptor : descriptors) close(descriptor);
    descriptors.clear();
    ++generation;
    UnlockAll();
  }

  // Shared from opening a file to noting its descriptor, so that fork() cannot come between.
  std::shared_mutex* opening = new std::shared_mutex;
  std::mutex mutex;
  std::set<std::mutex*> mutexes;
  std::set<int> descriptors;
  std::atomic<int> generation = 0;
};

}  // namespace

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(Registry::Get().mutex);
  Registry::Get().mutexes.insert(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::scoped_lock lock(Registry::Get().mutex);
  Registry::Get().mutexes.erase(this);
}

int ForkGeneration() { return Registry::Get().generation; }

int OpenUninherited(const char* path, int flags) {
  const std::shared_lock no_fork(*Registry::Get().opening);
  const int descriptor = open(path, flags | O_CLOEXEC, 0666);
  if (descriptor < 0) return descriptor;
  const std::scoped_lock lock(Registry::Get().mutex);
  Registry::Get().descriptors.insert(descriptor);
  return descriptor;
}

void CloseUninherited(int descriptor) {
  const std::shared_lock no_fork(*Registry::Get().opening);
  {
    const std::scoped_lock lock(Registry::Get().mutex);
    Registry::Get().descriptors.erase(descriptor);
  }
  close(descriptor);
}

}  // namespace ixform::internal
