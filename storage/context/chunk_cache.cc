#include "ixform/storage/context/chunk_cache.h"

namespace ixform::internal {

ChunkCache::Chunk ChunkCache::Find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  uses_.splice(uses_.end(), uses_, found->second.use);
  return found->second.chunk;
}

void ChunkCache::Insert(const std::string& key, Chunk chunk, Index version) {
  const std::scoped_lock lock(mutex_);
  if (version == version_) Add(key, std::move(chunk));
}

void ChunkCache::Put(const std::string& key, Chunk chunk) {
  const std::scoped_lock lock(mutex_);
  Add(key, std::move(chunk));
}

void ChunkCache::Add(const std::string& key, Chunk chunk) {
  if (const auto old = entries_.find(key); old != entries_.end()) Erase(old);
  const Index size = SizeOf(key, chunk);
  if (size > budget_) return;
  while (bytes_ + size > budget_) Erase(entries_.find(uses_.front()));
  entries_.emplace(key, Entry{std::move(chunk), uses_.insert(uses_.end(), key)});
  bytes_ += size;
}

void ChunkCache::Invalidate(std::string_view prefix) {
  const std::scoped_lock lock(mutex_);
  ++version_;
  for (auto at = entries_.lower_bound(prefix);
       at != entries_.end() && at->first.starts_with(prefix);)
    at = Erase(at);
}

Index ChunkCache::SizeOf(const std::string& key, const Chunk& chunk) {
  constexpr size_t kBookkeeping = 200;
  return static_cast<Index>(chunk->size() + 2 * key.size() + kBookkeeping);
}

ChunkCache::Entries::iterator ChunkCache::Erase(Entries::iterator entry) {
  bytes_ -= SizeOf(entry->first, entry->second.chunk);
  uses_.erase(entry->second.use);
  return entries_.erase(entry);
}

}  // namespace ixform::internal
