#include "ixform/storage/chunked/object_writer.h"

#include <algorithm>

#include "ixform/storage/base/observer.h"
#include "ixform/storage/context/executor.h"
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
    const bool is_covered = work.CoversChunk();
    std::optional<ChunkedArray> never_deleting;
    if (!is_covered) {
      IXFORM_ASSIGN_OR_RETURN(const bool may_delete, sink.PrepareForPart());
      if (!may_delete) never_deleting.emplace(array).stores_fill = true;
    }
    const auto rewrite = [&](const Handle* current) {
      return RewriteChunk(never_deleting ? *never_deleting : array, *format, inside, current, local,
                          is_covered);
    };
    IXFORM_RETURN_IF_ERROR(
        sink.Replace(work.chunk(), array.NeedsCurrent(is_covered, inside, *format), rewrite));
    for (const auto& [transfer, piece] : work.parts)
      Observer::ReportWritten(piece.num_elements() * array.dtype.item_size());
    return absl::OkStatus();
  });
}

absl::Status TrimObject(const ChunkedArray& array, const ObjectSink& sink, IndexSpan object,
                        IndexSpan inside) {
  IXFORM_ASSIGN_OR_RETURN(const auto format, sink.FormatOf(object));
  IXFORM_ASSIGN_OR_RETURN(const Lease bytes, ExecutorOf(array.context)
                                                 .LeaseBytes(SaturatingProduct(
                                                     format->shape, 2 * array.dtype.item_size())));
  ChunkedArray trimming = array;
  trimming.stores_fill |= !array.traits.deletes_exclusively;
  bool is_same = false;
  const auto trim = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    std::optional<Store::Contents> trimmed;
    if (current != nullptr) {
      IXFORM_ASSIGN_OR_RETURN(trimmed, TrimChunk(trimming, *format, inside, *current));
    }
    is_same = !trimmed;
    if (is_same) return absl::AlreadyExistsError("there is nothing to store");
    return *std::move(trimmed);
  };
  const absl::Status status = sink.Replace(object, /*needs_current=*/true, trim);
  return is_same && absl::IsAlreadyExists(status) ? absl::OkStatus() : status;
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
