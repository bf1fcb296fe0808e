// Decoded chunks or the indices of objects, within a budget of bytes. The least recently used go
// first.

#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "ixform/storage/base/fork.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

class ChunkCache {
 public:
  using Chunk = std::shared_ptr<const std::string>;

  explicit ChunkCache(Index budget) : budget_(budget) {}

  Index budget() const { return budget_; }

  // Take it before opening an object. Insert ignores a chunk if anything was written since.
  Index version() const { return version_; }

  Chunk Find(const std::string& key);
  void Insert(const std::string& key, Chunk chunk, Index version);

  // For what is checked when it is used. It replaces what the key held.
  void Put(const std::string& key, Chunk chunk);

  // Drops the chunks whose keys start with `prefix`.
  void Invalidate(std::string_view prefix);

 private:
  struct Entry {
    Chunk chunk;
    std::list<std::string>::iterator use;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  static Index SizeOf(const std::string& key, const Chunk& chunk);
  void Add(const std::string& key, Chunk chunk);
  Entries::iterator Erase(Entries::iterator entry);

  const Index budget_;
  mutable ForkSafeMutex mutex_;
  Entries entries_;
  std::list<std::string> uses_;  // Keys, the oldest first.
  Index bytes_ = 0;
  std::atomic<Index> version_ = 0;
};

}  // namespace ixform::internal
