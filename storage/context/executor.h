// The budgets that all operations of a context share.
//
//   IXFORM_ASSIGN_OR_RETURN(const Lease core, ExecutorOf(context).LeaseCore());
//   return Encode(chunk);

#pragma once

#include "ixform/storage/base/budget.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/context.h"

namespace ixform::internal {

// Each call waits for its turn, and fails only if the operation is interrupted or cancelled.
class Executor {
 public:
  Executor(int threads, Index bytes_in_flight)
      : threads_(threads), bytes_in_flight_(bytes_in_flight) {}

  // For the memory of chunks that are being worked on.
  absl::StatusOr<Lease> LeaseBytes(Index bytes);

  // For calls to a store that wants at most `limit` requests in flight. With 0, it is free.
  absl::StatusOr<Lease> LeaseRequests(Index count, int limit);

  // For decoding or encoding. Its holder must not wait for anything, except in an IoWait.
  absl::StatusOr<Lease> LeaseCore();

 private:
  struct Budgets {
    Budget bytes;
    Budget requests;
    Budget cores{Budget::Order::kRunningFirst};
  };

  const int threads_;
  const Index bytes_in_flight_;
  PerProcess<Budgets> budgets_;
};

Executor& ExecutorOf(const Context& context);

}  // namespace ixform::internal
