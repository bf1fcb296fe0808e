#include "ixform/storage/context/chunk_cache.h"

#include <utility>

#include "ixform/storage/base/wait.h"
#include "ixform/storage/context/context_state.h"

namespace ixform::internal {

void ChunkCache::Put(std::string key, Chunk chunk, std::optional<Index> version) {
  constexpr size_t kBookkeeping = 200;
  const auto bytes = static_cast<Index>(chunk->size() + key.size() + kBookkeeping);
  chunks_.Put(std::move(key), std::move(chunk), bytes, version);
}

ChunkCache::Reservation ChunkCache::TryReserve(const std::string& key) {
  Fetches& fetches = fetches_.Get();
  std::unique_lock lock(fetches.mutex);
  const auto inserted = fetches.keys.insert(key);
  lock.unlock();
  if (!inserted.second) return nullptr;
  return {this, [&fetches, place = inserted.first](const void*) {
            const std::scoped_lock again(fetches.mutex);
            fetches.keys.erase(place);
          }};
}

// The other thread may itself be waiting for something that this one holds.
absl::Status ChunkCache::AwaitFetch(const std::string& key) {
  Fetches& fetches = fetches_.Get();
  const auto has_ended = [&]() -> absl::StatusOr<bool> {
    const std::scoped_lock lock(fetches.mutex);
    return !fetches.keys.contains(key);
  };
  return WaitUntil(has_ended, std::chrono::milliseconds(1), std::chrono::seconds(10)).status();
}

void ForgetChunks(const Context& context, std::string_view prefix) {
  if (const std::shared_ptr<ChunkCache>& cache = context.internal_state().cache)
    cache->Invalidate(prefix);
}

}  // namespace ixform::internal
