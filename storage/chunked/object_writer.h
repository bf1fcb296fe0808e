// Writes the objects of any chunked format, each once.

#pragma once

#include <memory>

#include "ixform/storage/chunked/chunk_io.h"

namespace ixform::internal {

// How a format stores its objects. It is called from several threads at once.
class ObjectSink {
 public:
  virtual ~ObjectSink() = default;

  virtual absl::StatusOr<std::shared_ptr<const ChunkFormat>> FormatOf(IndexSpan object) const = 0;

  // As Store::Update.
  virtual absl::Status Replace(IndexSpan object, bool needs_current,
                               Store::Updater update) const = 0;

  // Fails if a part of an object cannot be written safely. Otherwise says whether the object may be
  // deleted when that leaves only fill values.
  virtual absl::StatusOr<bool> PrepareForPart() const = 0;
};

// An object that the transfers cover is not read first, unless it is at an edge that is shared.
absl::Status WriteObjects(const ChunkedArray& array, const ObjectSink& sink,
                          absl::Span<const Transfer> transfers);

// Erases the elements of an object that lie outside the shape `inside`.
absl::Status TrimObject(const ChunkedArray& array, const ObjectSink& sink, IndexSpan object,
                        IndexSpan inside);

// The size of the largest chunk along each dimension.
RankVector<Index> LargestChunk(const ChunkGrid& grid);

}  // namespace ixform::internal
