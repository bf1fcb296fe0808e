// Decoded chunks or the indices of objects, within a budget of bytes.

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/lru_cache.h"
#include "ixform/storage/context.h"

namespace ixform::internal {

class ChunkCache {
 public:
  using Chunk = std::shared_ptr<const std::string>;

  // While it lives, other threads that want the chunk wait for it. Destroying it ends their wait.
  using Reservation = std::shared_ptr<const void>;

  explicit ChunkCache(Index budget) : chunks_(budget) {}

  Index budget() const { return chunks_.budget(); }

  // Take it before opening an object. Put ignores a chunk if anything was written since.
  Index version() const { return chunks_.generation(); }

  Chunk Find(std::string_view key) { return chunks_.Find(key); }

  // It replaces what the key held. What is checked when it is used needs no version.
  void Put(std::string key, Chunk chunk, std::optional<Index> version = std::nullopt);

  // Drops the chunks whose keys start with `prefix`.
  void Invalidate(std::string_view prefix) { chunks_.ErasePrefix(prefix); }

  // Null if another thread is fetching the chunk. The cache must outlive it.
  Reservation TryReserve(const std::string& key);

  // Waits, though not for long, until no thread is fetching the chunk.
  absl::Status AwaitFetch(const std::string& key);

 private:
  struct Fetches {
    std::mutex mutex;
    std::set<std::string> keys;
  };

  LruCache<const std::string> chunks_;
  PerProcess<Fetches> fetches_;
};

// Drops the decoded chunks whose keys start with `prefix`, if the context has a cache.
void ForgetChunks(const Context& context, std::string_view prefix);

}  // namespace ixform::internal
