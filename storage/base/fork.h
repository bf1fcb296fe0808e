// What lets a child that was forked in the middle of I/O go on working.

#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace ixform::internal {

// A mutex that fork() waits for, so that a child finds it free and what it guards whole. Its
// holder must not take, create or destroy another.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

// Changes in a forked child, which must then drop the threads and connections that it inherited.
int ForkGeneration();

// A value that starts afresh in a forked child. The inherited one is left alone: the threads that
// used it are gone, and may have held its locks.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Slot* slot = slot_; slot->generation == ForkGeneration()) delete slot;
  }

  T& Get() {
    Slot* slot = slot_;
    if (slot->generation == ForkGeneration()) return slot->value;
    auto fresh = std::make_unique<Slot>();
    if (slot_.compare_exchange_strong(slot, fresh.get())) slot = fresh.release();
    return slot->value;
  }

 private:
  struct Slot {
    const int generation = ForkGeneration();
    T value;
  };

  std::atomic<Slot*> slot_ = new Slot;
};

// The process's one T. It is never destroyed, since threads may still use it at exit.
template <class T>
T& ProcessWide() {
  static auto* const value = new PerProcess<T>;
  return value->Get();
}

// Opens a file that forked children do not keep open, since they would share its lock.
int OpenUninherited(const char* path, int flags);
void CloseUninherited(int descriptor);

}  // namespace ixform::internal
