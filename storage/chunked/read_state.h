// What the parts of one read of a chunked array share.

#pragma once

#include <atomic>
#include <string>

#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/context/executor.h"

namespace ixform::internal {

struct ReadState {
  // The read touches about `chunks` chunks.
  ReadState(const ChunkedArray& array, const ChunkFinder& finder, Index chunks);

  bool is_remote() const { return traits.requests_in_flight > 0; }

  // How many threads `count` chunks are worth, at work and waiting for I/O.
  Parallelism Width(Index count) const;

  // What arrives from a remote store in the time of one round trip.
  Index RoundTripBytes() const;

  const ChunkedArray& array;
  const ChunkFinder& finder;
  const Index chunks;
  const Store::Traits traits;
  Executor& executor;

  // Where decoded chunks are looked for, or null. It takes all, or only those that are partly used.
  ChunkCache* cache = nullptr;
  Index cache_version = 0;
  bool caches_all = false;
  bool caches_partly_used = false;

  // Whether an object has been a small local file, and whether the system has refused to read
  // ahead.
  mutable std::atomic<bool> has_small_files = false;
  mutable std::atomic<bool> cannot_announce = false;
};

}  // namespace ixform::internal
