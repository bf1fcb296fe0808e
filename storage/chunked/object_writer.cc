#include "ixform/storage/chunked/object_writer.h"

#include <algorithm>

#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status WriteObjects(const ChunkedArray& array, const ObjectSink& sink,
                          absl::Span<const Transfer> transfers) {
  ChunkQueue queue;
  IXFORM_RETURN_IF_ERROR(queue.Start(transfers, array.grid));
  // A shard is held whole while it is rewritten.
  const Index object_bytes = SaturatingProduct(LargestChunk(array.grid), array.dtype.item_size());
  return array.ForEachToWrite(queue, object_bytes, [&](const ChunkWork& work) -> absl::Status {
    const Transfers local = work.Localize();
    IXFORM_ASSIGN_OR_RETURN(const auto format, sink.FormatOf(work.chunk()));
    const RankVector<Index> inside = array.grid.ClippedShape(work.chunk());
    return sink.Replace(work.chunk(), !work.CoversChunk(), [&](const Handle* current) {
      return RewriteChunk(array, *format, inside, current, local);
    });
  });
}

RankVector<Index> LargestChunk(const ChunkGrid& grid) {
  RankVector<Index> sizes;
  for (int d = 0; d < grid.rank(); ++d) {
    Index& largest = sizes.emplace_back(std::max<Index>(grid[d].regular_size(), 1));
    for (const GridAxis::Run& run : grid[d].runs()) largest = std::max(largest, run.size);
  }
  return sizes;
}

}  // namespace ixform::internal
