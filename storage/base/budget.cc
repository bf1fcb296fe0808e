#include "ixform/storage/base/budget.h"

#include <algorithm>
#include <utility>

#include "ixform/storage/base/job.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

unsigned BitOf(Resource resource) { return 1U << static_cast<unsigned>(resource); }

bool Fits(Index amount, Index taken, Index limit) { return taken == 0 || amount <= limit - taken; }

}  // namespace

bool Budget::TryTake(Index amount, Index limit) {
  Index taken = taken_;
  while (Fits(amount, taken, limit)) {
    if (taken_.compare_exchange_weak(taken, taken + amount)) return true;
  }
  return false;
}

absl::Status Budget::Take(Index amount, Index limit) {
  last_limit_.store(limit, std::memory_order_relaxed);
  if ((waiting_ == 0 || order_ == Order::kRunningFirst) && TryTake(amount, limit))
    return absl::OkStatus();
  return Wait(amount, limit, /*is_interruptible=*/true);
}

void Budget::TakeBack(Index amount) {
  const Index limit = last_limit_.load(std::memory_order_relaxed);
  if (!TryTake(amount, limit)) Wait(amount, limit, /*is_interruptible=*/false).IgnoreError();
}

absl::Status Budget::Wait(Index amount, Index limit, bool is_interruptible) {
  Waiter waiter{.amount = amount, .limit = limit, .may_be_passed = order_ == Order::kRunningFirst};
  std::unique_lock lock(mutex_);
  waiters_.push_back(&waiter);
  ++waiting_;
  while (true) {
    Grant();
    const auto deadline = std::chrono::steady_clock::now() + kPollInterval;
    while (waiter.changed.wait_until(lock, deadline,
                                     [&] { return waiter.is_granted || waiter.is_called; })) {
      if (waiter.is_granted) return absl::OkStatus();
      waiter.is_called = false;
      if (TryTake(amount, limit)) {
        Leave(waiter);
        return absl::OkStatus();
      }
    }
    waiter.may_be_passed = false;
    if (!is_interruptible) continue;
    lock.unlock();
    absl::Status status = InterruptScope::Check();
    lock.lock();
    if (status.ok() || waiter.is_granted) continue;
    Leave(waiter);
    return status;
  }
}

void Budget::Leave(Waiter& waiter) {
  waiters_.remove(&waiter);
  --waiting_;
  Grant();
}

void Budget::Give(Index amount) {
  taken_ -= amount;
  if (waiting_ == 0) return;
  const std::scoped_lock lock(mutex_);
  Grant();
}

void Budget::Grant() {
  while (!waiters_.empty()) {
    Waiter& first = *waiters_.front();
    if (first.may_be_passed) {
      if (Fits(first.amount, taken_, first.limit) && !std::exchange(first.is_called, true))
        first.changed.notify_one();
      return;
    }
    if (!TryTake(first.amount, first.limit)) return;
    first.is_granted = true;
    first.changed.notify_one();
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
