// The parts of a stored file that libhdf5 has asked for, so that it never waits for a store.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ixform/storage/store.h"

namespace ixform::internal::hdf5 {

// Not thread-safe.
class BlockCache {
 public:
  // Neighbouring blocks, which one request fetches.
  struct Stretch {
    Index offset = 0;
    std::string bytes;
  };

  // Keeps blocks in the cache, whatever its size.
  using Pins = std::vector<std::shared_ptr<const std::string>>;

  // What is worth fetching before anything is known.
  static constexpr Index kFirstBytes = Index{64} << 10;

  explicit BlockCache(Index file_size) : file_size_(file_size) {}

  // If some of the bytes are not here, it notes which, and returns false.
  bool Read(Index offset, MutableBytes into);

  // How many reads have returned false.
  Index misses() const { return misses_; }

  // Room for what was noted since the last call. The caller fills each, and hands it to Insert.
  std::vector<Stretch> TakeWanted();
  void Insert(const Stretch& stretch, Pins& pins);

  // Drops blocks that are not pinned, if there are too many.
  void Trim();

 private:
  void Want(Index block);

  const Index file_size_;
  std::map<Index, std::shared_ptr<const std::string>> blocks_;
  std::vector<Index> wanted_;
  Index misses_ = 0;
};

}  // namespace ixform::internal::hdf5
