#include "ixform/storage/chunked/chunk_io.h"

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/base/observer.h"
#include "ixform/storage/chunked/object_reader.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/storage/store/read_scope.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The one object that holds all of a selection by slices and integers, which then needs no plan.
std::optional<RankVector<Index>> OnlyObject(const IndexTransform& selection,
                                            const ChunkGrid& grid) {
  RankVector<Index> object(grid.rank());
  for (int d = 0; d < grid.rank(); ++d) {
    const OutputMap& map = selection.maps()[d];
    if (map.is_array()) return std::nullopt;
    Index first = map.offset();
    Index last = first;
    if (map.is_strided()) {
      const IndexInterval inputs = selection.domain()[map.input_dimension()].interval;
      first = MulAdd(map.offset(), map.stride(), inputs.inclusive_min());
      last = MulAdd(map.offset(), map.stride(), inputs.inclusive_max());
    }
    if (!grid[d].extent().Contains(first) || !grid[d].extent().Contains(last)) return std::nullopt;
    object[d] = grid[d].ChunkOf(first);
    if (!grid[d].Bounds(object[d]).Contains(last)) return std::nullopt;
  }
  return object;
}

}  // namespace

Index ChunkedArray::bytes_in_flight() const {
  return MemoryLimit::Apply(context.bytes_in_flight());
}

int ChunkedArray::Affordable(int threads, Index bytes_each) const {
  // A chunk in flight is held both encoded and decoded.
  const Index chunks = bytes_in_flight() / 2 / std::max<Index>(bytes_each, 1);
  return static_cast<int>(std::clamp<Index>(chunks, 1, threads));
}

int ChunkedArray::Width(Index count, Index bytes_each) const {
  // Waking a thread costs about as much as this many small reads, or as decoding this many bytes.
  constexpr Index kFewChunks = 16;
  constexpr Index kFewBytes = Index{1} << 20;
  if (traits.requests_in_flight == 0 && count < kFewChunks &&
      SaturatingProduct({count, bytes_each}) < kFewBytes)
    return 1;
  return Affordable(std::max(traits.requests_in_flight, context.threads()), bytes_each);
}

absl::Status ChunkedArray::ForEachToWrite(
    ChunkQueue& queue, Index bytes_each,
    absl::FunctionRef<absl::Status(const ChunkWork&)> rewrite) const {
  Executor& executor = ExecutorOf(context);
  // A file that is being synced leaves its core free, and the disk commits many syncs as one.
  const int busy = Width(queue.size(), bytes_each);
  const Parallelism width(busy, traits.requests_in_flight > 0
                                    ? busy
                                    : std::max(busy, Affordable(kFilesInFlight, bytes_each)));
  return queue.ForEach(width, [&](const ChunkWork& work) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const Lease bytes,
                            executor.LeaseBytes(SaturatingProduct({2, bytes_each})));
    IXFORM_ASSIGN_OR_RETURN(const Lease request,
                            executor.LeaseRequests(1, traits.requests_in_flight));
    return rewrite(work);
  });
}

void ChunkedArray::Fill(const Transfer& transfer, std::string_view element) const {
  Pattern(transfer, {}, dtype.item_size())
      .CopyToMemory(dtype.is_variable_length() ? reinterpret_cast<const std::byte*>(&element)
                                               : AsBytes(element).data());
}

absl::Status ChunkedSource::Read(absl::Span<const Transfer> transfers) const {
  if (!Observer::IsPresent()) return Read(transfers, nullptr);
  return Read(transfers, [&](size_t i, Index elements) {
    Observer::ReportRead(*this, transfers[i], elements);
  });
}

absl::Status ChunkedSource::ReadChunks(absl::Span<const Transfer> transfers,
                                       const Progress& progress) const {
  const ReadScope scope;
  // A few shards can hold much work, which then shows in the size of the selection.
  Index selected = 0;
  for (const Transfer& transfer : transfers) {
    const Index bytes =
        SaturatingProduct(transfer.source.domain().shape(), array_.dtype.item_size());
    selected += std::min(bytes, kMaxFiniteIndex - selected);
  }
  const Index chunks = selected / std::max<Index>(array_.chunk_bytes, 1);

  if (const auto object =
          transfers.size() == 1 ? OnlyObject(transfers[0].source, array_.grid) : std::nullopt) {
    IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<ChunkFinder> finder, StartRead(1));
    Transfer local = transfers[0];
    for (int d = 0; d < array_.grid.rank(); ++d) {
      Index& offset = local.source.internal_maps()[d].internal_offset();
      offset = MulAdd(offset, -1, array_.grid[d].Bounds((*object)[d]).inclusive_min());
    }
    const ReadState state(array_, *finder, std::max<Index>(chunks, 1));
    return ReadObject(state, *object, {&local, 1}, progress);
  }

  ChunkQueue queue;
  IXFORM_RETURN_IF_ERROR(queue.Start(transfers, array_.grid));
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<ChunkFinder> finder, StartRead(queue.size()));
  const ReadState state(array_, *finder, std::max(chunks, queue.size()));
  const auto read = [&](const ChunkWork& work) {
    Progress by_part;
    if (progress) {
      by_part = [&](size_t part, Index elements) {
        progress(work.parts[part].first - transfers.data(), elements);
      };
    }
    return ReadObject(state, work.chunk(), work.Localize(), by_part);
  };
  return queue.ForEach(state.Width(state.chunks), read, /*will_wait=*/state.is_remote(),
                       [&](const ChunkWork& work) { AnnounceObject(state, work.chunk()); });
}

}  // namespace ixform::internal
