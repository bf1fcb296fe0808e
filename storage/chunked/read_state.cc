#include "ixform/storage/chunked/read_state.h"

#include <algorithm>

#include "ixform/storage/context/context_state.h"

namespace ixform::internal {

ReadState::ReadState(const ChunkedArray& array, const ChunkFinder& finder, Index chunks)
    : array(array),
      finder(finder),
      chunks(chunks),
      traits(finder.traits().value_or(array.traits)),
      executor(ExecutorOf(array.context)) {
  if (array.caching == Caching::kNever || array.dtype.is_variable_length()) return;
  const ContextState& context = array.context.internal_state();
  if (context.cache) {
    cache = context.cache.get();
    caches_all = array.chunk_bytes <= cache->budget();
  } else if (array.caching == Caching::kPartlyUsed) {
    cache = context.partly_used_chunks.get();
    // A larger read would push its own chunks out before the next could use them.
    caches_partly_used = SaturatingProduct({chunks, array.chunk_bytes}) <= cache->budget();
  }
  if (caches_all || caches_partly_used) cache_version = cache->version();
}

Parallelism ReadState::Width(Index count) const {
  const int threads = array.context.threads();
  const int depth = std::max(threads, is_remote() ? traits.requests_in_flight : kFilesInFlight);
  return {std::min(array.Width(count, array.chunk_bytes), threads),
          array.Affordable(depth, array.chunk_bytes)};
}

Index ReadState::RoundTripBytes() const {
  // Bytes cost money as well as time, so a fast link does not excuse fetching many for nothing.
  constexpr double kMost = 2 << 20;
  constexpr double kIfUnknown = 1 << 20;
  const double bytes = traits.latency * traits.bandwidth;
  return static_cast<Index>(bytes > 0 ? std::min(bytes, kMost) : kIfUnknown);
}

}  // namespace ixform::internal
