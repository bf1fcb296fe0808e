// One version of an HDF5 file, open in libhdf5, with what has been learnt about it.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ixform/storage/base/lru_cache.h"
#include "ixform/storage/hdf5/driver.h"
#include "ixform/storage/hdf5/global_heap.h"
#include "ixform/storage/store.h"

namespace ixform::internal::hdf5 {

// Where the superblock starts: at 0, or after a user block of 512 bytes or a power of two more.
std::optional<Index> FindSuperblock(const Handle& file);

struct ChunkPlace {
  ByteRange range;  // Empty if the chunk is absent.
  uint32_t skipped_filters = 0;
};

// All the stored chunks of a dataset, by their numbers in C order.
using ChunkTable = absl::flat_hash_map<Index, ChunkPlace>;

// What netCDF's conventions would otherwise search the file for again for each variable.
struct DimensionMemo {
  std::map<std::string, std::map<haddr_t, std::string>> names;  // By group, and then by address.
  std::map<std::string, std::map<Index, haddr_t>> numbered;     // By group, and then by number.
  std::map<haddr_t, Index> lengths;
};

// It is thread-safe. Whoever may destroy it must not hold the library's lock.
class Snapshot {
 public:
  static absl::StatusOr<std::shared_ptr<Snapshot>> Of(std::shared_ptr<const Handle> handle,
                                                      const Store::Traits& traits);
  ~Snapshot();

  const Handle& bytes() const { return *bytes_; }
  const Store::Traits& traits() const { return traits_; }
  const Addressing& addressing() const { return addressing_; }
  bool is_local() const { return bytes_->internal_descriptor() >= 0; }
  bool has_swmr_writer() const { return has_swmr_writer_; }

  // Within the current piece of work of Run.
  bool has_failed_read() const { return !image_->error.ok(); }

  // Empty if nothing could show that a later version differs from this one.
  const std::string& version() const { return version_; }

  // Runs `work` with the library's lock held. If it needs bytes that a store has yet to give, they
  // are fetched without the lock, and it runs again. So it must be safe to repeat.
  absl::Status Run(absl::FunctionRef<absl::Status()> work);

  // The same for several pieces of work, whose bytes are fetched together.
  absl::Status RunEach(Index count, absl::FunctionRef<absl::Status(Index)> work);

  // The rest is for such work alone.
  hid_t id() const { return *file_; }
  Image& image() { return *image_; }
  DimensionMemo& dimensions() { return dimensions_; }

  // Opens a group or dataset. The result is valid until the next call.
  absl::StatusOr<hid_t> Object(const std::string& path);

  // By the datasets' paths, and weighed by their chunks.
  LruCache<const ChunkTable, NoMutex>& tables() { return tables_; }

 private:
  Snapshot() = default;
  absl::Status Open();
  absl::Status Fetch(std::vector<BlockCache::Stretch>& wanted, BlockCache::Pins& pins);

  std::shared_ptr<const Handle> bytes_;
  Store::Traits traits_;
  std::string version_;
  Addressing addressing_;
  bool has_swmr_writer_ = false;

  // The library's lock guards these.
  const std::shared_ptr<Image> image_ = std::make_shared<Image>();
  Id file_;
  LruCache<Id, NoMutex> objects_{8};
  LruCache<const ChunkTable, NoMutex> tables_{Index{1} << 18};
  DimensionMemo dimensions_;
};

}  // namespace ixform::internal::hdf5
