// Runs work on the caller's thread and on a shared pool. Calls may nest.

#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

// The cores that this process may use, by its affinity and its cgroup's quota.
int CountCores();

// How many threads a loop may have. Those in the enclosing loops count too.
struct Parallelism {
  Parallelism(int threads) : busy(threads), total(threads) {}  // NOLINT(*-explicit-*)
  Parallelism(int busy, int total) : busy(busy), total(total) {}

  int busy;   // Another joins while fewer than this are outside an IoWait,
  int total;  // up to this many in all.
};

// Calls `step` until it returns false or an error. Returns the first error, exceptions included.
absl::Status RunSteps(Parallelism width, absl::FunctionRef<absl::StatusOr<bool>()> step);

absl::Status ParallelFor(Index count, Parallelism width,
                         absl::FunctionRef<absl::Status(Index)> body);

// While it lives, this thread waits for a disk or a server: it lends its core to another, and its
// loops may take on one more thread. It may nest. Getting the core back can block, so a Handle that
// waits under a lock makes the IoWait first.
class IoWait {
 public:
  IoWait();
  IoWait(const IoWait&) = delete;
  IoWait& operator=(const IoWait&) = delete;
  ~IoWait();

 private:
  bool is_outermost_;
};

// Whether any thread of the loops that enclose this call has been in an IoWait.
bool HasWaitedForIo();

}  // namespace ixform::internal
