// Tells whether an array's stored metadata still means what it did when the array was opened.

#pragma once

#include <memory>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

class ZarrArray;

// The first thing by which the same chunks would give other values, or an empty name.
std::string_view FindChange(const ZarrArray& before, const ZarrArray& after);

// The same, of the things that only a replacement changes.
std::string_view FindChangeOfChunks(const ZarrMetadata& a, const ZarrMetadata& b);

// The metadata as one look found it.
struct LatestMetadata {
  DocumentVersion array;
  DocumentVersion attributes;

  // The array with another shape or other attributes. Null if it has those that it was opened with.
  std::shared_ptr<const ZarrArray> changed;

  // Whether the array was replaced since `earlier`, though by one that is stored alike.
  bool Replaces(const LatestMetadata& earlier) const {
    return earlier.array.is_known && array.generation != earlier.array.generation;
  }
};

// It is thread-safe.
class MetadataWatch {
 public:
  using Latest = std::shared_ptr<const LatestMetadata>;

  // The array must have its documents, and outlive the watch.
  explicit MetadataWatch(const ZarrArray& array);

  // What the last look found, with no I/O.
  Latest last() const;

  // Asks the store once for each document, side by side. It fails if the array is gone, or if its
  // chunks or what their numbers stand for have changed.
  absl::StatusOr<Latest> Look() const;

 private:
  absl::StatusOr<std::shared_ptr<const ZarrArray>> Reopen(const ZarrDocuments& documents) const;

  const ZarrArray& array_;
  mutable ForkSafeMutex mutex_;
  mutable Latest last_;
};

}  // namespace ixform::internal
