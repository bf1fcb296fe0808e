#include "ixform/storage/base/budget.h"

#include <algorithm>
#include <utility>

#include "ixform/storage/base/job.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

unsigned BitOf(Resource resource) { return 1U << static_cast<unsigned>(resource); }

}  // namespace

bool Budget::TryTake(Index amount, Index limit) {
  Index taken = taken_;
  while (taken == 0 || amount <= limit - taken) {
    if (taken_.compare_exchange_weak(taken, taken + amount)) return true;
  }
  return false;
}

absl::Status Budget::Take(Index amount, Index limit) {
  last_limit_.store(limit, std::memory_order_relaxed);
  if (waiting_ == 0 && TryTake(amount, limit)) return absl::OkStatus();
  return Wait(amount, limit, /*is_interruptible=*/true);
}

void Budget::TakeBack(Index amount) {
  const Index limit = last_limit_.load(std::memory_order_relaxed);
  if (!TryTake(amount, limit)) Wait(amount, limit, /*is_interruptible=*/false).IgnoreError();
}

absl::Status Budget::Wait(Index amount, Index limit, bool is_interruptible) {
  Waiter waiter{amount, limit, false, {}};
  std::unique_lock lock(mutex_);
  waiters_.push_back(&waiter);
  ++waiting_;
  Grant();
  while (!waiter.granted.wait_for(lock, kPollInterval, [&] { return waiter.is_granted; })) {
    if (!is_interruptible) continue;
    lock.unlock();
    absl::Status status = InterruptScope::Check();
    lock.lock();
    if (status.ok() || waiter.is_granted) continue;
    waiters_.remove(&waiter);
    --waiting_;
    Grant();
    return status;
  }
  return absl::OkStatus();
}

void Budget::Give(Index amount) {
  taken_ -= amount;
  if (waiting_ == 0) return;
  const std::scoped_lock lock(mutex_);
  Grant();
}

void Budget::Grant() {
  while (!waiters_.empty() && TryTake(waiters_.front()->amount, waiters_.front()->limit)) {
    waiters_.front()->is_granted = true;
    waiters_.front()->granted.notify_one();
    waiters_.pop_front();
    --waiting_;
  }
}

absl::StatusOr<Lease> Lease::Take(Resource resource, Budget& budget, Index amount, Index limit) {
  ThreadState& thread = ThisThread();
  Lease lease;
  if ((thread.inherited.leased & BitOf(resource)) != 0) return lease;
  // A codec that reads its input asks with a core in hand, which a writer may need to finish.
  Budget* const core = thread.is_waiting ? nullptr : thread.core;
  if (core != nullptr) core->Give(1);
  const absl::Status status = budget.Take(amount, limit);
  if (core != nullptr) core->TakeBack(1);
  IXFORM_RETURN_IF_ERROR(status);
  thread.inherited.leased |= BitOf(resource);
  if (resource == Resource::kCore) thread.core = &budget;
  lease.budget_ = &budget;
  lease.amount_ = amount;
  lease.resource_ = resource;
  return lease;
}

Lease::Lease(Lease&& other) noexcept
    : budget_(std::exchange(other.budget_, nullptr)),
      amount_(other.amount_),
      resource_(other.resource_) {}

void Lease::End() {
  if (budget_ == nullptr) return;
  ThreadState& thread = ThisThread();
  thread.inherited.leased &= ~BitOf(resource_);
  if (resource_ == Resource::kCore) thread.core = nullptr;
  std::exchange(budget_, nullptr)->Give(amount_);
}

}  // namespace ixform::internal
