#include "ixform/storage/chunked/shard_reader.h"

#include <algorithm>
#include <vector>

#include "ixform/storage/chunked/remote_object.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The chunks of a shard that are sorted by position together.
constexpr Index kShardWindow = 4096;

// A chunk, and its bytes in the shard.
struct Placed {
  const ChunkWork* work;
  ByteRange range;
  const ChunkFormat* format;
  bool may_join;  // Whether fetching all of it with its neighbours is no waste.
  mutable ChunkCache::Reservation reservation;  // Until it has been read.
};

// Neighbouring chunks that are fetched in one request.
struct Group {
  absl::Span<const Placed> chunks;
  ByteRange range;
  const ChunkWork* earliest;  // In the order that the transfers need them.
};

class ShardReader {
 public:
  ShardReader(const ReadState& state, const ChunkFormat& format, const OpenShard& shard,
              const Stored& data, absl::Span<const Transfer> transfers, const std::string& key,
              const ChunkedSource::Progress& progress)
      : state_(state),
        format_(*format.shard),
        shard_(shard),
        data_(data),
        transfers_(transfers),
        key_(key),
        progress_(progress) {}

  absl::Status Read() const {
    ChunkQueue queue;
    IXFORM_RETURN_IF_ERROR(queue.Start(transfers_, format_.grid));
    const Parallelism width = state_.Width(queue.size());
    for (std::vector<ChunkWork> window; !(window = queue.Take(kShardWindow)).empty();) {
      std::vector<Placed> stored;
      IXFORM_ASSIGN_OR_RETURN(const std::vector<PlacedChunk> places, Find(window));
      for (size_t i = 0; i < window.size(); ++i)
        IXFORM_RETURN_IF_ERROR(Place(window[i], places[i], stored));
      std::vector<Placed> awaited = LeaveToOthers(stored);
      IXFORM_RETURN_IF_ERROR(ReadStored(stored, width));
      stored.clear();
      for (Placed& chunk : awaited) {
        IXFORM_RETURN_IF_ERROR(state_.cache->AwaitFetch(KeyOf(*chunk.work)));
        if (!IsCached(*chunk.work, *chunk.format)) stored.push_back(std::move(chunk));
      }
      IXFORM_RETURN_IF_ERROR(ReadStored(stored, width));
    }
    return absl::OkStatus();
  }

 private:
  std::string KeyOf(const ChunkWork& work) const {
    return state_.cache != nullptr ? key_ + Tuple(work.chunk()) : "";
  }

  static absl::Status AtChunk(const absl::Status& status, const ChunkWork& work) {
    return status.ok() ? status : At(status, "inner chunk ", Tuple(work.chunk()));
  }

  absl::StatusOr<std::vector<PlacedChunk>> Find(const std::vector<ChunkWork>& window) const {
    if (format_.find) {
      std::vector<IndexSpan> chunks;
      chunks.reserve(window.size());
      for (const ChunkWork& work : window) chunks.push_back(work.chunk());
      return format_.find(data_.handle, chunks);
    }
    std::vector<PlacedChunk> places(window.size());
    for (size_t i = 0; i < window.size(); ++i) {
      IXFORM_ASSIGN_OR_RETURN(const std::optional<ByteRange> range, shard_.Find(window[i].chunk()));
      if (range) places[i] = {*range, &format_.inner};
    }
    return places;
  }

  // Reads a chunk that is absent or cached, and adds any other to `stored`.
  absl::Status Place(const ChunkWork& work, const PlacedChunk& place,
                     std::vector<Placed>& stored) const {
    if (place.format == nullptr) {
      return AtChunk(
          ReadAbsent(state_, work.Localize(), format_.absent ? *format_.absent : state_.array.fill),
          work);
    }
    if (!IsCached(work, *place.format))
      stored.push_back({&work, place.range, place.format, MayJoin(work, place)});
    return absl::OkStatus();
  }

  bool IsCached(const ChunkWork& work, const ChunkFormat& format) const {
    return state_.cache != nullptr &&
           ReadCached(state_, format.shape, work.Localize(), KeyOf(work));
  }

  // Reserves the chunks in the cache, and takes out those that other threads are fetching.
  std::vector<Placed> LeaveToOthers(std::vector<Placed>& chunks) const {
    if (!state_.caches_all || format_.inner.shard) return {};
    std::vector<Placed> own;
    std::vector<Placed> others;
    for (Placed& chunk : chunks) {
      chunk.reservation = state_.cache->TryReserve(KeyOf(*chunk.work));
      // Another thread may have ended its fetch just before.
      if (chunk.reservation && IsCached(*chunk.work, *chunk.format)) {
        chunk.reservation.reset();
        continue;
      }
      (chunk.reservation ? own : others).push_back(std::move(chunk));
    }
    chunks = std::move(own);
    return others;
  }

  absl::Status ReadStored(std::vector<Placed>& chunks, Parallelism width) const {
    if (chunks.empty()) return absl::OkStatus();
    const std::vector<Group> groups = GroupNeighbours(chunks, width.total);
    return ParallelFor(std::ssize(groups), width, [&](Index i) { return ReadGroup(groups[i]); });
  }

  bool MayJoin(const ChunkWork& work, const PlacedChunk& place) const {
    if (place.range.size <= state_.traits.merge_gap) return true;
    return data_.remote != nullptr && !place.format->shard &&
           !FirstPartToFetch(state_, *place.format, work.Localize(), place.range.size);
  }

  std::vector<Group> GroupNeighbours(std::vector<Placed>& chunks, int threads) const {
    const Index gap = state_.traits.merge_gap;
    // A longer request would save little time, and hold up the decoding of its first chunk.
    const Index longest =
        std::min(std::max(16 * gap, data_.remote ? state_.RoundTripBytes() / 2 : 0),
                 state_.array.bytes_in_flight() / 2 / threads);
    std::ranges::sort(chunks, {}, [](const Placed& chunk) { return chunk.range.offset; });
    std::vector<Group> groups;
    for (const Placed& chunk : chunks) {
      Group* last = groups.empty() ? nullptr : &groups.back();
      if (last != nullptr && chunk.may_join && last->chunks.back().may_join &&
          chunk.range.offset - last->range.end() <= gap &&
          chunk.range.end() - last->range.offset <= longest) {
        last->chunks = {last->chunks.data(), last->chunks.size() + 1};
        last->range.size = std::max(last->range.size, chunk.range.end() - last->range.offset);
        last->earliest = std::min(last->earliest, chunk.work);
      } else {
        groups.push_back({{&chunk, 1}, chunk.range, chunk.work});
      }
    }
    if (progress_) std::ranges::sort(groups, {}, &Group::earliest);
    return groups;
  }

  absl::Status ReadGroup(const Group& group) const {
    const Index chunk_bytes = state_.array.chunk_bytes;
    const Index stored_bytes = group.chunks.size() > 1 ? group.range.size : chunk_bytes;
    IXFORM_ASSIGN_OR_RETURN(const Lease memory,
                            state_.executor.LeaseBytes(stored_bytes + chunk_bytes));
    const WindowHandle window(data_.handle, group.range);
    if (group.chunks.size() == 1)
      return ReadPlaced(group.chunks[0], {window, data_.remote, data_.offset + group.range.offset});
    Buffer fetched;
    IXFORM_ASSIGN_OR_RETURN(const Bytes bytes, ReadAll(window, fetched));
    for (const Placed& chunk : group.chunks) {
      IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
      const MemoryHandle own(
          bytes.subspan(chunk.range.offset - group.range.offset, chunk.range.size));
      IXFORM_RETURN_IF_ERROR(ReadPlaced(chunk, {own}));
    }
    return absl::OkStatus();
  }

  absl::Status ReadPlaced(const Placed& chunk, const Stored& stored) const {
    const ChunkWork& work = *chunk.work;
    const ChunkFormat& inner = *chunk.format;
    const Transfers local = work.Localize();
    IXFORM_RETURN_IF_ERROR(AtChunk(inner.shard
                                       ? ReadShard(state_, inner, stored, local, KeyOf(work), {})
                                       : ReadChunk(state_, inner, stored, local, KeyOf(work)),
                                   work));
    chunk.reservation.reset();
    if (!progress_ || (data_.remote != nullptr && data_.remote->is_unconfirmed()))
      return absl::OkStatus();
    for (const auto& [transfer, piece] : work.parts)
      progress_(transfer - transfers_.data(), piece.num_elements());
    return absl::OkStatus();
  }

  const ReadState& state_;
  const ShardFormat& format_;
  const OpenShard& shard_;
  const Stored data_;
  const absl::Span<const Transfer> transfers_;
  const std::string& key_;
  const ChunkedSource::Progress& progress_;
};

}  // namespace

std::optional<ByteRange> IndexRange(const ChunkFormat& format) {
  if (!format.codecs.empty()) return std::nullopt;
  const Index size = format.shard->index_bytes;
  return ByteRange{format.shard->index_first ? 0 : -size, size};
}

absl::Status ReadShard(const ReadState& state, const ChunkFormat& format, const Stored& stored,
                       absl::Span<const Transfer> transfers, const std::string& cache_key,
                       const ChunkedSource::Progress& progress) {
  std::optional<ByteRange> index = IndexRange(format);
  std::optional<IndexedHandle> with_index;
  const Index size = stored.handle.size();
  const bool takes_requests = stored.remote != nullptr && stored.handle.data() == nullptr;
  const bool has_own_table = static_cast<bool>(format.shard->find);
  if (takes_requests && index && index->size <= size && !has_own_table) {
    if (index->offset < 0) index->offset += size;
    IXFORM_ASSIGN_OR_RETURN(ChunkCache::Chunk bytes,
                            stored.remote->ReadIndex({stored.offset + index->offset, index->size}));
    with_index.emplace(stored.handle, index->offset, std::move(bytes));
  }
  OpenShard shard;
  {
    IXFORM_ASSIGN_OR_RETURN(const Lease core, index ? Lease() : state.executor.LeaseCore());
    IXFORM_RETURN_IF_ERROR(shard.Open(format, with_index ? *with_index : stored.handle));
  }
  const bool stays_remote = with_index || (takes_requests && has_own_table);
  const Stored data{shard.data(), stays_remote ? stored.remote : nullptr, stored.offset};
  return ShardReader(state, format, shard, data, transfers, cache_key, progress).Read();
}

}  // namespace ixform::internal
