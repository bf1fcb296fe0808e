// What a thread is working for. Only the executor's own files use this.

#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "absl/status/status.h"
#include "ixform/transform/index.h"

namespace ixform {
class InterruptScope;
}

namespace ixform::internal {

class Budget;
class Observer;
struct Counters;

// How often a thread that waits asks InterruptScope::Check.
inline constexpr std::chrono::milliseconds kPollInterval(20);

// Work that can be stopped. It stops with the job that started it.
class Job {
 public:
  explicit Job(const Job* parent) : parent_(parent) {}

  bool ShouldStop() const { return failed_ || (parent_ != nullptr && parent_->ShouldStop()); }

  // Whether this was the first call.
  bool Stop() { return !failed_.exchange(true); }

 private:
  const Job* const parent_;
  std::atomic<bool> failed_ = false;
};

// What a helper takes over from the thread that it helps.
struct Inherited {
  std::shared_ptr<Counters> counters;
  Observer* observer = nullptr;
  Index memory_limit = kMaxFiniteIndex;
  std::chrono::steady_clock::time_point read_start = {};  // Of the enclosing ReadScope, if any.
  unsigned leased = 0;  // A bit for each Resource that the work already has a lease of.
};

struct Loop;

struct ThreadState {
  const Job* job = nullptr;
  Loop* loop = nullptr;  // The innermost call of RunSteps.
  InterruptScope* scope = nullptr;
  Budget* core = nullptr;  // Where its lease of a core came from.
  bool is_waiting = false;
  Inherited inherited;
};

inline ThreadState& ThisThread() {
  thread_local ThreadState state;
  return state;
}

}  // namespace ixform::internal
