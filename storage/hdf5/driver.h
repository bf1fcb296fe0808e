// A file driver, through which libhdf5 reads bytes that ixform supplies.

#pragma once

#include <memory>
#include <optional>

#include "ixform/storage/hdf5/block_cache.h"
#include "ixform/storage/hdf5/library.h"

namespace ixform::internal::hdf5 {

// Where the driver finds the bytes of one file. The library's lock guards it.
struct Image {
  Index size = 0;

  // A local file has a descriptor, and any other has blocks.
  int descriptor = -1;
  std::optional<BlockCache> blocks;

  // While this is set, a read of raw data only notes its range here.
  ByteRange* located = nullptr;

  // Why the driver last failed, which the library's own message would not say.
  absl::Status error;
};

// Opens the image read-only. It holds no lock on a local file, but refuses one that a writer has
// locked. The library can open no other file through it, so links and virtual datasets lead only
// where ixform follows them.
absl::StatusOr<Id> OpenImage(const std::shared_ptr<Image>& image, bool has_swmr_writer);

}  // namespace ixform::internal::hdf5
