#include "ixform/storage/context/executor.h"

#include <algorithm>

#include "ixform/storage/context/context_state.h"

namespace ixform::internal {

absl::StatusOr<Lease> Executor::LeaseBytes(Index bytes) {
  const Index limit = std::max<Index>(bytes_in_flight_, 1);
  return Lease::Take(Resource::kBytes, budgets_.Get().bytes, std::min(bytes, limit), limit);
}

absl::StatusOr<Lease> Executor::LeaseRequests(Index count, int limit) {
  if (limit <= 0) return Lease();
  return Lease::Take(Resource::kRequests, budgets_.Get().requests, std::min<Index>(count, limit),
                     limit);
}

absl::StatusOr<Lease> Executor::LeaseCore() {
  return Lease::Take(Resource::kCore, budgets_.Get().cores, 1, threads_);
}

Executor& ExecutorOf(const Context& context) { return *context.internal_state().executor; }

}  // namespace ixform::internal
