// Where the chunks of a dataset lie in its file. The caller is work that the snapshot runs.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/hdf5/layout.h"
#include "ixform/storage/hdf5/snapshot.h"

namespace ixform::internal::hdf5 {

// How many chunks there are along each dimension.
RankVector<Index> CountChunks(const Layout& layout);

// Reads only the part of the index that leads to the chunk which starts at `origin`.
absl::StatusOr<ChunkPlace> LookUpChunk(Snapshot& file, const std::string& path,
                                       const Layout& layout, IndexSpan origin);

// The table that is kept. If there is none, it lists all chunks where that costs less than `count`
// lookups, and is otherwise null.
absl::StatusOr<std::shared_ptr<const ChunkTable>> TableFor(Snapshot& file, const std::string& path,
                                                           const Layout& layout, Index count);

}  // namespace ixform::internal::hdf5
