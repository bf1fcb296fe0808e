// Shares a limited resource between threads.

#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>

#include "absl/status/statusor.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

class Budget {
 public:
  enum class Order : std::uint8_t {
    kAsAsked,
    // For leases that are shorter than waking a thread. If each went to a sleeper, every thread
    // would queue behind it for good. One that has waited for kPollInterval is not passed again.
    kRunningFirst,
  };

  explicit Budget(Order order = Order::kAsAsked) : order_(order) {}

  // Waits until `amount` more fits within `limit`, or nothing is taken, or the work is interrupted.
  absl::Status Take(Index amount, Index limit);
  void Give(Index amount);

  // Takes again what was given back for a while, under the last limit. Nothing interrupts it.
  void TakeBack(Index amount);

 private:
  struct Waiter {
    Index amount;
    Index limit;
    bool may_be_passed;
    bool is_called = false;  // To try for itself.
    bool is_granted = false;
    std::condition_variable changed;
  };

  bool TryTake(Index amount, Index limit);
  absl::Status Wait(Index amount, Index limit, bool is_interruptible);
  void Leave(Waiter& waiter);
  void Grant();

  const Order order_;
  std::atomic<Index> taken_ = 0;
  std::atomic<Index> last_limit_ = 0;
  std::atomic<int> waiting_ = 0;
  std::mutex mutex_;
  std::list<Waiter*> waiters_;
};

// A thread leases them in this order, so that no two wait for each other.
enum class Resource : std::uint8_t { kBytes, kRequests, kCore };

// A part of a budget, given back when the lease ends, on the thread that took it. Work that runs
// under a lease, on its helpers too, needs no other of that resource: it would wait for itself.
class Lease {
 public:
  Lease() = default;
  static absl::StatusOr<Lease> Take(Resource resource, Budget& budget, Index amount, Index limit);

  Lease(Lease&& other) noexcept;
  Lease& operator=(Lease&&) = delete;
  ~Lease() { End(); }

  void End();

 private:
  Budget* budget_ = nullptr;
  Index amount_ = 0;
  Resource resource_ = Resource::kBytes;
};

}  // namespace ixform::internal
