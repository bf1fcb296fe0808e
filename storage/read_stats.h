// Reports what reads really did, where View::Explain says what they would do.
//
//   const ReadStatsScope scope;
//   absl::StatusOr<Array> values = view.Read();
//   std::cout << scope.stats().bytes_fetched;

#pragma once

#include <memory>

#include "ixform/transform/index.h"

namespace ixform {

struct ReadStats {
  Index requests = 0;        // Sent to a server, retries included, or reads of a file.
  Index bytes_fetched = 0;   // By those requests.
  Index chunks_decoded = 0;  // Wholly or in part. Uncompressed chunks count too.
  Index cache_hits = 0;      // Chunks that were found already decoded.
};

namespace internal {
struct Counters;
}

// Counts the work of the operations that this thread starts while it lives, on whichever threads
// they run. Scopes may nest.
class ReadStatsScope {
 public:
  ReadStatsScope();
  ReadStatsScope(const ReadStatsScope&) = delete;
  ReadStatsScope& operator=(const ReadStatsScope&) = delete;
  ~ReadStatsScope();

  ReadStats stats() const;

 private:
  std::shared_ptr<internal::Counters> counters_;
};

// A store calls this for each request that it really makes, on the thread that ixform called it on.
void CountRequest(Index bytes_fetched);

namespace internal {
void CountDecodedChunk();
void CountCacheHit();
}  // namespace internal

}  // namespace ixform
