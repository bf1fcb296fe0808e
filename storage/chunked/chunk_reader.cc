// Reads as little as each chunk's format allows, into the result where the layout lets it.

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/context/executor.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// From this mean length on, a request for each row costs less than a second copy of the bytes.
constexpr Index kRowBytesForFile = 2048;
constexpr Index kRowBytesForCodec = 256;

// An object that changes under a read is opened again this many times at most.
constexpr int kAttempts = 5;

// The inner chunks of a shard that are sorted by position together.
constexpr Index kShardWindow = 4096;

using Patterns = absl::InlinedVector<Pattern, 1>;

Patterns MakePatterns(const ChunkFormat& format, absl::Span<const Transfer> transfers) {
  Patterns patterns;
  for (const Transfer& transfer : transfers)
    patterns.emplace_back(transfer, format.byte_strides, format.dtype.item_size());
  return patterns;
}

std::vector<ByteRange> NeededRanges(const Patterns& patterns, Index gap) {
  std::vector<ByteRange> ranges;
  for (const Pattern& pattern : patterns) pattern.AddStoredRanges(gap, ranges);
  MergeRanges(gap, ranges);
  return ranges;
}

class Reader {
 public:
  Reader(const ChunkedArray& array, const ChunkFinder& finder)
      : array_(array),
        finder_(finder),
        is_remote_(array.traits.requests_in_flight > 0),
        cache_(array.dtype.is_variable_length() ? nullptr : array.context.internal_cache()),
        cache_version_(cache_ != nullptr ? cache_->version() : 0) {}

  absl::Status ReadObject(const ChunkWork& work) const {
    const Transfers transfers = work.Localize();
    const std::string key = cache_ != nullptr ? CachePrefix(finder_.CacheKey(work.chunk())) : "";
    absl::Status status;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      status = TryObject(work.chunk(), transfers, key);
      if (!absl::IsAborted(status)) break;
    }
    return status.ok() ? status : At(status, finder_.Name(work.chunk()));
  }

 private:
  // An inner chunk, and its bytes in the shard.
  struct Placed {
    const ChunkWork* work;
    ByteRange range;
  };

  absl::Status TryObject(IndexSpan chunk, absl::Span<const Transfer> transfers,
                         const std::string& key) const {
    if (cache_ != nullptr && ReadCached(array_.grid.ChunkShape(chunk), transfers, key))
      return absl::OkStatus();
    const auto first_read = [&](const ChunkFormat& format) -> ByteRange {
      if (const ShardFormat* shard = format.shard.get();
          shard != nullptr && format.codecs.empty()) {
        return {shard->index_first ? 0 : -shard->index_bytes, shard->index_bytes};
      }
      if (!is_remote_ || !format.is_raw() || cache_ != nullptr) return Store::kWholeObject;
      return NeededRanges(MakePatterns(format, transfers), array_.traits.merge_gap)[0];
    };
    IXFORM_ASSIGN_OR_RETURN(const StoredChunk stored, finder_.Open(chunk, first_read));
    if (stored.handle) return Read(*stored.format, *stored.handle, transfers, key);
    if (array_.absent_is_error) return absl::NotFoundError("the chunk is missing");
    for (const Transfer& transfer : transfers) array_.Fill(transfer);
    return absl::OkStatus();
  }

  absl::Status Read(const ChunkFormat& format, const Handle& stored,
                    absl::Span<const Transfer> transfers, const std::string& key) const {
    if (format.shard) return ReadShard(format, stored, transfers, key);
    const Patterns patterns = MakePatterns(format, transfers);
    if (cache_ != nullptr) return ReadAndCache(format, stored, patterns, key);
    // Picking through compressed bytes would cost a remote store a round trip for each step.
    Buffer fetched;
    std::optional<MemoryHandle> local;
    if (is_remote_ && !format.is_raw() && stored.size() <= 2 * format.decoded_bytes) {
      IXFORM_ASSIGN_OR_RETURN(const Bytes bytes, ReadAll(stored, fetched));
      local.emplace(bytes);
    }
    const Handle& input = local ? *local : stored;
    if (patterns.size() == 1 && !format.dtype.is_variable_length()) {
      const std::vector<ReadRequest> rows = DirectRows(format, patterns[0]);
      if (!rows.empty()) return DecodeRows(format, input, rows);
    }
    const Index gap = format.is_raw() ? array_.traits.merge_gap : Store::Traits().merge_gap;
    IXFORM_ASSIGN_OR_RETURN(const DecodedChunk chunk,
                            DecodeChunk(format, input, NeededRanges(patterns, gap)));
    for (const Pattern& pattern : patterns) pattern.CopyToMemory(chunk.elements.data());
    return absl::OkStatus();
  }

  // The pattern's rows in stored order, if it pays to decode them straight to their places.
  std::vector<ReadRequest> DirectRows(const ChunkFormat& format, const Pattern& pattern) const {
    const Index count = pattern.CountRows();
    const bool are_long =
        pattern.total_bytes() / count >= (format.is_raw() ? kRowBytesForFile : kRowBytesForCodec);
    if (count > 1 && (!are_long || (is_remote_ && format.is_raw()))) return {};
    std::vector<ReadRequest> rows;
    rows.reserve(count);
    pattern.ForEachRow([&](Index offset, MutableBytes row) { rows.push_back({offset, row}); });
    if (!std::ranges::is_sorted(rows, {}, &ReadRequest::offset))
      std::ranges::sort(rows, {}, &ReadRequest::offset);
    const auto overlap = [](const ReadRequest& a, const ReadRequest& b) {
      return a.offset + std::ssize(a.into) > b.offset;
    };
    if (std::ranges::adjacent_find(rows, overlap) != rows.end()) rows.clear();
    return rows;
  }

  static absl::Status DecodeRows(const ChunkFormat& format, const Handle& stored,
                                 absl::Span<const ReadRequest> rows) {
    std::byte* whole =
        std::ssize(rows[0].into) == format.decoded_bytes ? rows[0].into.data() : nullptr;
    IXFORM_RETURN_IF_ERROR(format.codecs.Decode(stored, format.decoded_bytes, whole, rows));
    for (const ReadRequest& row : rows)
      SwapBytes(format.swap_unit, row.into.data(), std::ssize(row.into));
    return absl::OkStatus();
  }

  // The cache holds chunks in C order, so that a hit needs no format, and so no I/O.
  bool ReadCached(IndexSpan shape, absl::Span<const Transfer> transfers,
                  const std::string& key) const {
    const Index item_size = array_.dtype.item_size();
    const ChunkCache::Chunk cached = cache_->Find(key);
    if (!cached || static_cast<Index>(cached->size()) != Product(shape, item_size)) return false;
    for (const Transfer& transfer : transfers) {
      Pattern(transfer, ContiguousStrides(shape, item_size), item_size)
          .CopyToMemory(AsBytes(*cached).data());
    }
    return true;
  }

  absl::Status ReadAndCache(const ChunkFormat& format, const Handle& stored,
                            const Patterns& patterns, const std::string& key) const {
    IXFORM_ASSIGN_OR_RETURN(const DecodedChunk chunk, DecodeChunk(format, stored));
    for (const Pattern& pattern : patterns) pattern.CopyToMemory(chunk.elements.data());
    auto kept = std::make_shared<std::string>(format.decoded_bytes, '\0');
    IXFORM_RETURN_IF_ERROR(
        CopyArray({format.dtype, chunk.elements.data(), format.shape, format.byte_strides},
                  {format.dtype, AsMutableBytes(*kept).data(), format.shape,
                   ContiguousStrides(format.shape, format.dtype.item_size())}));
    cache_->Insert(key, std::move(kept), cache_version_);
    return absl::OkStatus();
  }

  absl::Status ReadShard(const ChunkFormat& format, const Handle& stored,
                         absl::Span<const Transfer> transfers, const std::string& key) const {
    OpenShard shard;
    IXFORM_RETURN_IF_ERROR(shard.Open(format, stored));
    ChunkQueue queue;
    IXFORM_RETURN_IF_ERROR(queue.Start(transfers, format.shard->grid));
    const int width = array_.Width(queue.size(), array_.chunk_bytes);
    for (std::vector<ChunkWork> window; !(window = queue.Take(kShardWindow)).empty();) {
      std::vector<Placed> present;
      for (const ChunkWork& work : window) {
        IXFORM_ASSIGN_OR_RETURN(const std::optional<ByteRange> range, shard.Find(work.chunk()));
        if (range && cache_ == nullptr) {
          present.push_back({&work, *range});
          continue;
        }
        const Transfers local = work.Localize();
        if (range && !ReadCached(format.shard->inner.shape, local, key + Tuple(work.chunk())))
          present.push_back({&work, *range});
        for (size_t i = 0; i < local.size() && !range; ++i) array_.Fill(local[i]);
      }
      const std::vector<absl::Span<const Placed>> groups = GroupNeighbours(present);
      IXFORM_RETURN_IF_ERROR(ParallelFor(std::ssize(groups), width, [&](Index i) {
        return ReadGroup(format.shard->inner, shard.data(), groups[i], key);
      }));
    }
    return absl::OkStatus();
  }

  // Small chunks that lie close together are fetched in one request.
  std::vector<absl::Span<const Placed>> GroupNeighbours(std::vector<Placed>& chunks) const {
    std::ranges::sort(chunks, {}, [](const Placed& chunk) { return chunk.range.offset; });
    const Index gap = array_.traits.merge_gap;
    std::vector<absl::Span<const Placed>> groups;
    for (const Placed& chunk : chunks) {
      const bool joins = !groups.empty() &&
                         std::max(chunk.range.size, groups.back().back().range.size) <= gap &&
                         chunk.range.offset - groups.back().back().range.end() <= gap &&
                         chunk.range.end() - groups.back().front().range.offset <= 16 * gap;
      if (joins) groups.back() = {groups.back().data(), groups.back().size() + 1};
      if (!joins) groups.emplace_back(&chunk, 1);
    }
    return groups;
  }

  absl::Status ReadGroup(const ChunkFormat& inner, const Handle& shard,
                         absl::Span<const Placed> group, const std::string& key) const {
    ByteRange span{group[0].range.offset, 0};
    for (const Placed& chunk : group)
      span.size = std::max(span.size, chunk.range.end() - span.offset);
    const WindowHandle window(shard, span);
    Buffer fetched;
    std::optional<MemoryHandle> local;
    if (group.size() > 1) {
      IXFORM_ASSIGN_OR_RETURN(const Bytes bytes, ReadAll(window, fetched));
      local.emplace(bytes);
    }
    for (const auto& [work, range] : group) {
      const Transfers transfers = work->Localize();
      const WindowHandle stored(local ? static_cast<const Handle&>(*local) : window,
                                {range.offset - span.offset, range.size});
      const absl::Status status =
          Read(inner, stored, transfers, cache_ != nullptr ? key + Tuple(work->chunk()) : key);
      if (!status.ok()) return At(status, "inner chunk ", Tuple(work->chunk()));
    }
    return absl::OkStatus();
  }

  const ChunkedArray& array_;
  const ChunkFinder& finder_;
  const bool is_remote_;
  ChunkCache* const cache_;
  const Index cache_version_;
};

}  // namespace

int ChunkedArray::Width(Index count, Index bytes_each) const {
  // Waking a thread costs about as much as this many small reads, or as decoding this many bytes.
  constexpr Index kFewChunks = 16;
  constexpr Index kFewBytes = Index{1} << 20;
  if (traits.requests_in_flight == 0 && count < kFewChunks &&
      SaturatingProduct({count, bytes_each}) < kFewBytes)
    return 1;
  // A chunk in flight is held both encoded and decoded.
  const Index affordable =
      MemoryLimit::Apply(context.bytes_in_flight()) / 2 / std::max<Index>(bytes_each, 1);
  return static_cast<int>(
      std::clamp<Index>(affordable, 1, std::max(traits.requests_in_flight, context.threads())));
}

absl::Status ChunkedArray::ForEachToWrite(
    ChunkQueue& queue, Index bytes_each,
    absl::FunctionRef<absl::Status(const ChunkWork&)> rewrite) const {
  Executor& executor = ExecutorOf(context);
  return queue.ForEach(Width(queue.size(), bytes_each), [&](const ChunkWork& work) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const Lease bytes,
                            executor.LeaseBytes(SaturatingProduct({2, bytes_each})));
    IXFORM_ASSIGN_OR_RETURN(const Lease request,
                            executor.LeaseRequests(1, traits.requests_in_flight));
    return rewrite(work);
  });
}

void ChunkedArray::Fill(const Transfer& transfer) const {
  const std::string_view text = fill;
  Pattern(transfer, {}, dtype.item_size())
      .CopyToMemory(dtype.is_variable_length() ? reinterpret_cast<const std::byte*>(&text)
                                               : AsBytes(text).data());
}

absl::Status ChunkedSource::Read(absl::Span<const Transfer> transfers) const {
  ChunkQueue queue;
  IXFORM_RETURN_IF_ERROR(queue.Start(transfers, array_.grid));
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<ChunkFinder> finder, StartRead(queue.size()));
  Index selected = 0;
  for (const Transfer& transfer : transfers)
    selected += SaturatingProduct(transfer.source.domain().shape(), array_.dtype.item_size());
  // A few shards can hold much work, which then shows in the size of the selection.
  const Index count = std::max(queue.size(), selected / std::max<Index>(array_.chunk_bytes, 1));
  const Reader reader(array_, *finder);
  return queue.ForEach(array_.Width(count, array_.chunk_bytes),
                       [&](const ChunkWork& work) { return reader.ReadObject(work); });
}

}  // namespace ixform::internal
