#include "ixform/storage/read_stats.h"

#include <atomic>
#include <utility>

#include "ixform/storage/base/job.h"

namespace ixform {
namespace internal {

struct Counters {
  std::atomic<Index> requests = 0;
  std::atomic<Index> bytes_fetched = 0;
  std::atomic<Index> chunks_decoded = 0;
  std::atomic<Index> cache_hits = 0;
  std::atomic<bool> closed = false;
  std::shared_ptr<Counters> outer;
};

namespace {

void Add(std::atomic<Index> Counters::* counter, Index amount) {
  for (Counters* at = ThisThread().inherited.counters.get(); at != nullptr; at = at->outer.get())
    at->*counter += amount;
}

}  // namespace

void CountDecodedChunk() { Add(&Counters::chunks_decoded, 1); }
void CountCacheHit() { Add(&Counters::cache_hits, 1); }

}  // namespace internal

ReadStatsScope::ReadStatsScope() : counters_(std::make_shared<internal::Counters>()) {
  counters_->outer = std::exchange(internal::ThisThread().inherited.counters, counters_);
}

// The scopes of coroutines on one thread may end in any order.
ReadStatsScope::~ReadStatsScope() {
  counters_->closed = true;
  std::shared_ptr<internal::Counters>& current = internal::ThisThread().inherited.counters;
  while (current && current->closed) current = std::shared_ptr(current->outer);
}

ReadStats ReadStatsScope::stats() const {
  return {counters_->requests, counters_->bytes_fetched, counters_->chunks_decoded,
          counters_->cache_hits};
}

void CountRequest(Index bytes_fetched) {
  internal::Add(&internal::Counters::requests, 1);
  internal::Add(&internal::Counters::bytes_fetched, bytes_fetched);
}

}  // namespace ixform
